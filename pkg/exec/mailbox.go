package exec

import (
	"sync"

	"golang.org/x/sys/unix"
)

// mailbox carries work from other goroutines to the loop.
type mailbox struct {
	bell int // an eventfd

	mu      sync.Mutex
	letters []func()
}

// post leaves work for the loop's next turn.
func (m *mailbox) post(letter func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.letters = append(m.letters, letter)
}

// express has the loop do the work now.
func (m *mailbox) express(letter func()) {
	m.post(letter)
	m.wake()
}

func (m *mailbox) wake() {
	_, _ = unix.Write(m.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0})
}

// deliver runs what has been posted, in order.
func (m *mailbox) deliver() {
	m.mu.Lock()
	letters := m.letters
	m.letters = nil
	m.mu.Unlock()
	for _, letter := range letters {
		letter()
	}
}
