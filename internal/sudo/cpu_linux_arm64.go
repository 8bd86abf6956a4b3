package sudo

import "golang.org/x/sys/unix"

const nativeABI = unix.AUDIT_ARCH_AARCH64

func callIn(r *unix.PtraceRegs) (number uint64, args [6]uint64) {
	return r.Regs[8], [6]uint64(r.Regs[:6])
}

func resultIn(r *unix.PtraceRegs) *uint64 { return &r.Regs[0] }

// olderHandlers are for the calls that this CPU goes without.
func olderHandlers() map[uint64]handler { return nil }
