package exec

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

// protocolVersion is in every frame, because after an upgrade a new agent talks
// to the old warden. Fields may be added within a version: gob skips what it
// does not know. Anything else needs a new one.
const protocolVersion = 1

// A frame is a version byte, a byte that is 1 where a new gob stream begins, a
// length of four bytes, and one message.
const (
	headerSize = 6
	maxFrame   = 1 << 30
)

// keptBuffer is the most that an empty buffer holds on to.
const keptBuffer = 256 << 10

// The descriptors that a warden inherits.
const (
	socketFD = 3
	lockFD   = 4
)

type op uint8

const (
	opHello op = iota + 1 // from a new agent; answered by a welcome
	opLease
	opStart
	opStop
	opKill
	opResume
	opForget
	opRead
	opDetach // answered by Detached, and then by silence until opHello or opReattach
	opReattach
	opQuit
)

// request is a message from the agent.
type request struct {
	Op       op
	Options  *Options
	Until    Instant
	Commands []Command
	IDs      []ID
	Serial   uint64
	Offset   int64
}

// reply is a message from the warden.
type reply struct {
	Events   []Event
	Welcome  *welcome
	Chunk    *chunk
	Detached bool
}

type welcome struct {
	Abilities Abilities
	Estate    estate
	Leftovers []Leftover
}

// chunk answers the opRead with the same serial.
type chunk struct {
	Serial  uint64
	Data    []byte
	Next    int64
	Unknown bool
}

// sender writes frames to a socket, and queues what the other end is not ready for.
type sender[M request | reply] struct {
	fd      int
	flusher sync.WaitGroup

	mu       sync.Mutex
	encoder  *gob.Encoder
	queue    bytes.Buffer
	flushing bool
}

// send never blocks. A broken socket is the reader's to notice.
func (s *sender[M]) send(message *M) {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := [headerSize]byte{protocolVersion}
	if s.encoder == nil {
		s.encoder, header[1] = gob.NewEncoder(&s.queue), 1
	}
	start := s.queue.Len()
	s.queue.Write(header[:])
	if err := s.encoder.Encode(message); err != nil {
		// The stream is past mending, and a hang-up is safe at both ends.
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
	}
	frame := s.queue.Bytes()[start:]
	binary.BigEndian.PutUint32(frame[2:], uint32(len(frame)-headerSize))
	if !s.flushing && !s.write() {
		s.flushing = true
		s.flusher.Go(s.flush)
	}
}

// write sends what the socket takes now, and reports whether that was all.
func (s *sender[M]) write() bool {
	n, err := unix.SendmsgN(s.fd, s.queue.Bytes(), nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if err == nil {
		s.queue.Next(n)
	} else if !again(err) {
		s.queue.Reset()
	}
	if s.queue.Len() == 0 && s.queue.Cap() > keptBuffer {
		s.queue = bytes.Buffer{}
	}
	return s.queue.Len() == 0
}

func (s *sender[M]) flush() {
	for done := false; !done; {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, -1)
		s.mu.Lock()
		done = s.write()
		s.flushing = !done
		s.mu.Unlock()
	}
}

// restart makes the next frame the first of a stream, for a reader that has seen none.
func (s *sender[M]) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder = nil
}

func (s *sender[M]) queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.Len()
}

// receiver gathers frames from a socket.
type receiver[M request | reply] struct {
	fd      int
	raw     bytes.Buffer
	body    bytes.Reader
	decoder *gob.Decoder
}

// fill reads from the socket once.
func (r *receiver[M]) fill(flags int) error {
	if r.raw.Len() == 0 && r.raw.Cap() > keptBuffer {
		r.raw = bytes.Buffer{}
	}
	r.raw.Grow(64 << 10)
	space := r.raw.AvailableBuffer()[:64<<10]
	n, _, err := unix.Recvfrom(r.fd, space, flags)
	if err != nil {
		return err
	}
	if n == 0 {
		return io.EOF
	}
	r.raw.Write(space[:n])
	return nil
}

// next returns the next message that has arrived whole, or nil.
func (r *receiver[M]) next() (*M, error) {
	raw := r.raw.Bytes()
	if len(raw) < headerSize {
		return nil, nil
	}
	if raw[0] != protocolVersion {
		return nil, fmt.Errorf("the other end speaks version %d of the warden's protocol, and this one %d: restart the agent", raw[0], protocolVersion)
	}
	size := binary.BigEndian.Uint32(raw[2:])
	if raw[1] == 1 {
		r.decoder = gob.NewDecoder(&r.body)
	}
	if size > maxFrame || r.decoder == nil {
		return nil, errors.New("a frame of the warden's protocol is damaged")
	}
	if len(raw) < headerSize+int(size) {
		return nil, nil
	}
	r.body.Reset(r.raw.Next(headerSize + int(size))[headerSize:])
	message := new(M)
	if err := r.decoder.Decode(message); err != nil {
		return nil, fmt.Errorf("decode a frame of the warden's protocol: %w", err)
	}
	return message, nil
}

// receive waits for the next message.
func (r *receiver[M]) receive() (*M, error) {
	for {
		if message, err := r.next(); message != nil || err != nil {
			return message, err
		}
		if err := r.fill(0); err != nil && !again(err) {
			return nil, err
		}
	}
}

// again reports whether a system call failed only for now.
func again(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)
}
