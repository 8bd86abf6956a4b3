#include "textflag.h"

// The kernel calls this with a siginfo_t in SI. kill(2) from outside the container leaves si_code and si_pid zero.
TEXT filter<>(SB), NOSPLIT|NOFRAME, $0
	MOVL 8(SI), AX
	ORL  16(SI), AX
	JNE  drop
	MOVQ ·goHandler(SB), AX
	JMP  AX

drop:
	RET

TEXT ·filterAddress(SB), NOSPLIT, $0-8
	LEAQ filter<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
