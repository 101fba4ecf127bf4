// Package rig runs clusters of real ejd agents on loopback, for tests, chaos
// runs and benchmarks.
//
//	c := rig.New(t, rig.Options{ZooKeeper: []string{zktest.Start(t).Addr}})
//	c.WriteJob("tick", "schedule: '@every 1s'\nshards: 3\ncommand: [$PROBE]")
//	agents := c.StartAgents(3)
//	c.WaitAttempts("tick", 6)
//	agents[0].Kill()
//
// The binary is built from this module with the clockfile tag, unless
// EJD_BINARY names another. With EJD_KEEP set, clusters' folders are kept.
package rig

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// T is the part of testing.TB that the rig needs. Run gives one outside tests.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Patience is how long the rig waits for what should happen at once. It is
// long so that only a fault, and never a busy machine, uses it up.
const Patience = 60 * time.Second

// Wait polls until done says so, and fails once Patience has run out.
func Wait(t T, what string, done func() bool) {
	t.Helper()
	if !Within(Patience, done) {
		t.Fatalf("waited %s in vain for %s", Patience, what)
	}
}

// Within polls done, and says whether it held in time. It pauses for an eighth of
// the time so far, so that a long wait costs little and a short one can be timed.
func Within(limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > limit {
			return false
		}
		time.Sleep(min(max(waited/8, 5*time.Millisecond), 250*time.Millisecond))
	}
	return true
}

// Check fails t at once on an error.
func Check(t T, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

// Run calls body as if it were a test, and says whether it passed. On an
// interrupt it cleans up and ends the process.
func Run(body func(T)) bool {
	p := &program{}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	select {
	case <-aside(func() { body(p) }):
		p.cleanUp()
	case <-interrupt:
		p.cleanUp()
		os.Exit(130)
	}
	signal.Stop(interrupt)
	return !p.Failed()
}

// Part calls body as if it were a subtest of t, and says whether it passed.
func Part(t T, body func(T)) bool {
	p := &program{}
	cleanUp := sync.OnceFunc(p.cleanUp)
	t.Cleanup(cleanUp)
	<-aside(func() { body(p) })
	cleanUp()
	return !p.Failed()
}

// aside calls f on a goroutine of its own, which Fatalf is free to end.
func aside(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

type program struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (p *program) Helper()      {}
func (p *program) Failed() bool { return p.failed.Load() }

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Errorf(format string, args ...any) {
	p.failed.Store(true)
	p.Logf(format, args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) cleanUp() {
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	for i := len(cleanups) - 1; i >= 0; i-- {
		<-aside(cleanups[i])
	}
}
