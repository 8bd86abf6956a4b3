#include "textflag.h"

// The kernel calls this with a siginfo_t in R1. kill(2) from outside the container leaves si_code and si_pid zero.
TEXT filter<>(SB), NOSPLIT|NOFRAME, $0
	MOVWU 8(R1), R3
	MOVWU 16(R1), R4
	ORR   R4, R3
	CBNZ  R3, drop
	MOVD  ·goHandler(SB), R3
	JMP   (R3)

drop:
	RET

TEXT ·filterAddress(SB), NOSPLIT, $0-8
	MOVD $filter<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
