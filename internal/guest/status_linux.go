package guest

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/proctree"
)

func (s *server) status(in statusRequest) (Status, error) {
	pids, err := proctree.List()
	if in.Without != 0 {
		pids = unrelatedTo(in.Without, pids)
	}
	status := Status{Processes: commandLines(pids), MemoryKills: s.memoryKills()}
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, unopened := os.Open(name)
		if errors.Is(unopened, fs.ErrNotExist) {
			continue
		} else if unopened != nil {
			return status, unopened
		}
		ports, unread := listeningPorts(table, os.Getuid())
		status.Listening, err = append(status.Listening, ports...), errors.Join(err, unread, table.Close())
	}
	return status, err
}

// unrelatedTo returns those of pids that are not the given process, nor above or below it in the tree of processes.
func unrelatedTo(process int, pids []int) []int {
	parents := map[int]int{}
	for _, pid := range pids {
		parents[pid] = statOf(pid).parent
	}
	descends := func(pid, from int) bool {
		// Ids that were used again meanwhile could form a ring.
		for steps := 0; pid != from && pid != 0 && steps < len(parents); steps++ {
			pid = parents[pid]
		}
		return pid == from
	}
	return slices.DeleteFunc(pids, func(pid int) bool { return descends(pid, process) || descends(process, pid) })
}

// listeningPorts reads one of the kernel's tables of TCP sockets, for the user's servers that localhost leads to.
// That leaves out the relay, which has another user, and Docker's name server, which has another address.
func listeningPorts(table io.Reader, uid int) (ports []uint16, err error) {
	const address, state, owner, listens = 1, 3, 7, "0A"
	lines := bufio.NewScanner(table)
	for lines.Scan(); lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) <= owner || fields[state] != listens || fields[owner] != strconv.Itoa(uid) {
			continue
		}
		bound, err := parseSocketAddress(fields[address])
		if err != nil {
			return nil, err
		}
		if ip := bound.Addr().Unmap(); ip.IsUnspecified() || ip.String() == "127.0.0.1" || ip.String() == "::1" {
			ports = append(ports, bound.Port())
		}
	}
	return ports, lines.Err()
}

// parseSocketAddress reads IP:PORT in hexadecimal, where the IP is printed as words of 32 bits in the CPU's order.
func parseSocketAddress(text string) (netip.AddrPort, error) {
	words, portText, _ := strings.Cut(text, ":")
	port, err := strconv.ParseUint(portText, 16, 16)
	var bytes []byte
	for digits := range slices.Chunk([]byte(words), 8) {
		word, unparsed := strconv.ParseUint(string(digits), 16, 32)
		bytes, err = binary.NativeEndian.AppendUint32(bytes, uint32(word)), errors.Join(err, unparsed)
	}
	ip, ok := netip.AddrFromSlice(bytes)
	if !ok || err != nil {
		return netip.AddrPort{}, fmt.Errorf("the kernel names a socket %q", text)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}
