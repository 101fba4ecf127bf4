package zktest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
)

const loopback = "127.0.0.1"

// reservations keeps ports for a server, even while it is down. They lie below
// the range that Linux gives to connections, and an abstract socket named
// after each keeps other tests on the machine from choosing it.
type reservations []net.Listener

func (r *reservations) reserve() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprintf("%s:%d", loopback, 10000+rand.N(20000))
		var mark, port net.Listener
		if mark, err = net.Listen("unix", "@zktest/"+addr); err != nil {
			continue
		}
		*r = append(*r, mark)
		if port, err = net.Listen("tcp", addr); err == nil {
			return addr, port.Close()
		}
	}
	return "", fmt.Errorf("no free port: %w", err)
}

func (r *reservations) release() {
	for _, mark := range *r {
		_ = mark.Close()
	}
	*r = nil
}

func portOf(addr string) string { return strings.TrimPrefix(addr, loopback+":") }
