package exec

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	intentsName = "intents"
	// maxIntents bounds the file in a burst that never lets up. What is dropped then only goes unproven.
	maxIntents = 4 << 20
)

// Intent is a command that the agent is about to claim. Should the agent die before
// the command is forked, with or without its warden, the Tag comes back in a Leftover.
type Intent struct {
	ID  ID
	Tag string // one line
}

// intents is a file in the scratch folder that proves which commands never started. The
// agent adds "ID TAG" before it commits a claim, and a spawner "ID" before it forks.
// Each write begins with a newline, to end whatever line a death or a full disk cut
// short. Emptying the file is always safe. A nil one does nothing.
type intents struct{ fd int }

// openIntents gives nil if it cannot. Only the warden makes the file, so that none is read which it does not write to.
func openIntents(scratch string, flags int) *intents {
	fd, ok := openOwn(scratch+"/"+intentsName, unix.O_WRONLY|unix.O_APPEND|flags)
	if !ok {
		return nil
	}
	return &intents{fd}
}

func (n *intents) add(list []Intent, afresh bool) {
	if n == nil {
		return
	}
	if size, _ := unix.Seek(n.fd, 0, unix.SEEK_END); afresh || size > maxIntents {
		_ = unix.Ftruncate(n.fd, 0)
	}
	lines := []byte{'\n'}
	for _, intent := range list {
		lines = fmt.Appendf(lines, "%d %s\n", intent.ID, intent.Tag)
	}
	_, _ = unix.Write(n.fd, lines)
}

// strike must succeed before the command is forked.
func (n *intents) strike(id ID) error {
	if n == nil {
		return nil
	}
	line := append(strconv.AppendUint(append(make([]byte, 0, 24), '\n'), uint64(id), 10), '\n')
	if written, _ := unix.Write(n.fd, line); written == len(line) {
		return nil
	}
	return unix.Ftruncate(n.fd, 0)
}

func (n *intents) close() {
	if n != nil {
		unix.Close(n.fd)
	}
}

// unstarted gives the intents that were never struck, once the warden forks no more.
func unstarted(scratch string) []Leftover {
	return parseIntents(readOwn(scratch + "/" + intentsName))
}

func parseIntents(data []byte) []Leftover {
	var all []Leftover
	struck := map[ID]bool{}
	for line := range bytes.Lines(data) {
		number, tag, intended := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
		if id, err := strconv.ParseUint(string(number), 10, 64); err == nil && intended {
			all = append(all, Leftover{ID: ID(id), Tag: tag, Intended: true})
		} else if err == nil {
			struck[ID(id)] = true
		}
	}
	// A tag is what the agent goes by, so none that was started under any ID is given.
	started := map[string]bool{}
	for _, l := range all {
		started[string(l.Tag)] = started[string(l.Tag)] || struck[l.ID]
	}
	return slices.DeleteFunc(all, func(l Leftover) bool { return started[string(l.Tag)] })
}
