package exec

import (
	"bytes"
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ledgerName = "ledger"
	// ledgerTrust is how long after the warden's last note a process may be born,
	// and still prove that its session's id has not passed to a stranger.
	ledgerTrust = time.Minute
)

// ledger is a file in the scratch folder by which Sweep knows a killed warden's
// trees where there are no cgroups. An entry's place is the descriptor of its
// output pipe. Entry 0 says only when the warden last had a lease.
type ledger struct{ fd int }

type ledgerEntry struct {
	Session int64
	At      Instant
	Pipe    uint64
}

// openLedger returns nil if it cannot, and Sweep then goes by EJD_OUTPUT alone.
func openLedger(s *scratch) *ledger {
	fd, err := unix.Openat(s.dir, ledgerName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil
	}
	return &ledger{fd}
}

func (l *ledger) write(place int, entry ledgerEntry) {
	if l != nil {
		data, _ := binary.Append(nil, binary.NativeEndian, entry)
		_, _ = unix.Pwrite(l.fd, data, int64(place*len(data)))
	}
}

func readLedger(scratch string) []ledgerEntry {
	data := readOwn(scratch + "/" + ledgerName)
	entries := make([]ledgerEntry, len(data)/binary.Size(ledgerEntry{}))
	if binary.Read(bytes.NewReader(data), binary.NativeEndian, entries) != nil {
		return nil
	}
	return entries
}
