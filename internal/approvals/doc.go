// Package approvals is the one queue of questions for a person: may this command run, may this sandbox reach that
// host? Each question has an id, and Queue lists, watches and answers them all.
//
// A question stays with the process that waits for the answer, so a command line is never stored, and no question
// outlives its use. A command listens on a socket in the foundry home, and a gateway on its control socket.
// No sandbox reaches either. The package prints nothing, and decides nothing by itself.
package approvals
