package sudo

import "golang.org/x/sys/unix"

const nativeABI = unix.AUDIT_ARCH_X86_64

func callIn(r *unix.PtraceRegs) (number uint64, args [6]uint64) {
	return r.Orig_rax, [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}
}

func resultIn(r *unix.PtraceRegs) *uint64 { return &r.Rax }

// olderHandlers are for the calls that newer CPUs go without.
func olderHandlers() map[uint64]handler {
	return map[uint64]handler{
		unix.SYS_STAT:   onStat(byName(0), 1, statOwner),
		unix.SYS_LSTAT:  onStat(byName(0).itself(), 1, statOwner),
		unix.SYS_CHOWN:  onChown(byName(0), 1),
		unix.SYS_LCHOWN: onChown(byName(0).itself(), 1),
		unix.SYS_RENAME: onRename(byName(0), byName(1)),
		unix.SYS_UNLINK: onRemove(byName(0)),
		unix.SYS_RMDIR:  onRemove(byName(0)),
		unix.SYS_OPEN:   onOpen(byName(0), 1),
		unix.SYS_CREAT:  onChange(byName(0)),
		unix.SYS_LINK:   onChange(byName(0).itself()),
		unix.SYS_CHMOD:  onChange(byName(0)),
	}
}
