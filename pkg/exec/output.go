package exec

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	spoolBuffer = 256 << 10
	// lastReads bounds what is read once the tree is dead, since a stranger may hold the pipe.
	lastReads = 8
	// echoBacklog is how much echoed output may wait for the agent.
	echoBacklog = 2 << 20
	// echoPatience is how long a command is held up for an agent that does not read.
	echoPatience = time.Second
	// With this many long outputs the heap is mostly their ends, which the collector
	// need not scan, so collecting often is cheap and saves letting it double.
	crowd, crowdedGCPercent = 128, 20
)

// spool is shared by the goroutines that copy long outputs to disk. They take
// turns, so that any number of them costs one buffer and one blocked thread.
type spool struct {
	mu     sync.Mutex
	buffer []byte
	serial uint64
	// echoed counts the bytes in Output events that the loop has not sent yet.
	echoed atomic.Int64

	// The loop alone uses these.
	copying, usualGCPercent int
}

func (s *spool) enter() {
	if s.copying++; s.copying == crowd {
		s.usualGCPercent = debug.SetGCPercent(crowdedGCPercent)
	}
}

func (s *spool) leave() {
	if s.copying == crowd {
		debug.SetGCPercent(s.usualGCPercent)
	}
	s.copying--
}

// watchOutput has the loop read a command's pipe.
func (l *loop) watchOutput(r *run) {
	if l.watch(r.pipe) != nil {
		l.startSpooling(r, nil)
		return
	}
	l.byPipe[r.pipe] = r
}

func (l *loop) unwatchOutput(r *run) {
	if l.byPipe[r.pipe] == r {
		delete(l.byPipe, r.pipe)
		_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, r.pipe, nil)
	}
}

// readOutput empties a pipe for as long as the output is short. The loop never
// waits for a disk: a long output gets a goroutine.
func (l *loop) readOutput(r *run) {
	for r.spooled == nil && !r.drained {
		n, err := unix.Read(r.pipe, l.buffer[:])
		switch {
		case again(err):
			return
		case n <= 0:
			r.drained = true
			l.unwatchOutput(r)
		case n > r.output.room():
			l.startSpooling(r, bytes.Clone(l.buffer[:n]))
		default:
			r.output.write(l.buffer[:n])
			if l.options.EchoOutput {
				l.emit(Event{Kind: Output, ID: r.ID, Data: bytes.Clone(l.buffer[:n])})
			}
		}
	}
}

func (l *loop) startSpooling(r *run, first []byte) {
	l.unwatchOutput(r)
	r.spooled = make(chan struct{})
	r.pipeFile = os.NewFile(uintptr(r.pipe), "output")
	l.spool.serial++
	l.spool.enter()
	s := &spooler{loop: l, run: r, echo: l.options.EchoOutput}
	if l.options.OutputDir != "" {
		s.path = filepath.Join(l.options.OutputDir, fmt.Sprintf("%s-%d.log", l.estate.Name, l.spool.serial))
	}
	l.helpers.Go(func() { s.copy(first) })
}

// spooler copies one long output.
type spooler struct {
	loop     *loop
	run      *run
	path     string
	echo     bool
	unechoed int64
}

// copy runs until the loop has seen the tree dead, and then has the loop announce the ending.
func (s *spooler) copy(first []byte) {
	r, shared := s.run, &s.loop.spool
	shared.mu.Lock()
	if s.path != "" {
		_ = os.MkdirAll(filepath.Dir(s.path), 0o700) // spill reports what is wrong.
		r.output.spill(s.path)
	}
	s.keep(first)
	shared.mu.Unlock()

	if raw, err := r.pipeFile.SyscallConn(); err == nil {
		for reads, more := 0, true; more; reads++ {
			if reads == 256 {
				// A torrent: a wider pipe lets it through with fewer wake-ups.
				_, _ = unix.FcntlInt(uintptr(r.pipe), unix.F_SETPIPE_SZ, spoolBuffer)
			}
			var n int
			err := raw.Read(func(uintptr) bool {
				var err error
				n, err = s.read()
				return !errors.Is(err, unix.EAGAIN)
			})
			more = err == nil && n > 0
		}
	}
	<-r.spooled
	for range lastReads {
		if n, _ := s.read(); n <= 0 {
			break
		}
	}
	if s.unechoed > 0 {
		s.send(nil)
	}
	shared.mu.Lock()
	remark := r.output.seal(r.ending)
	shared.mu.Unlock()
	r.pipeFile.Close()
	s.loop.mail.express(func() {
		shared.leave()
		s.loop.announce(r, remark)
	})
}

func (s *spooler) read() (int, error) {
	shared := &s.loop.spool
	for began := time.Now(); s.echo && s.unechoed == 0 && s.backlog() > echoBacklog && time.Since(began) < echoPatience; {
		time.Sleep(time.Millisecond)
	}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.buffer == nil {
		shared.buffer = make([]byte, spoolBuffer)
	}
	n, err := unix.Read(s.run.pipe, shared.buffer)
	if n > 0 {
		s.keep(shared.buffer[:n])
	}
	return n, err
}

func (s *spooler) backlog() int64 { return s.loop.spool.echoed.Load() + int64(s.loop.out.queued()) }

func (s *spooler) keep(data []byte) {
	s.run.output.write(data)
	if !s.echo {
		return
	}
	if s.backlog() > 2*echoBacklog {
		s.unechoed += int64(len(data))
		return
	}
	s.send(data)
}

// send echoes data, after a marker for what the agent was too slow to be sent.
func (s *spooler) send(data []byte) {
	var echo []byte
	if s.unechoed > 0 {
		echo, s.unechoed = marker(s.unechoed), 0
	}
	echo = append(echo, data...)
	s.loop.spool.echoed.Add(int64(len(echo)))
	s.loop.mail.express(func() {
		s.loop.echoed += int64(len(echo))
		s.loop.emit(Event{Kind: Output, ID: s.run.ID, Data: echo})
	})
}

// answerRead serves Warden.Read away from the loop, as it may wait for the disk.
func (l *loop) answerRead(q *request) {
	answer := &chunk{Serial: q.Serial, Unknown: true}
	var r *run
	if len(q.IDs) == 1 {
		r = l.runs[q.IDs[0]]
	}
	l.helpers.Go(func() {
		if r != nil {
			answer.Data, answer.Next = r.output.read(q.Offset)
			answer.Unknown = false
		}
		l.mail.express(func() {
			if !l.detached {
				l.out.send(&reply{Chunk: answer})
			}
		})
	})
}
