// Probe is the command that tests give ejd to run. It writes its start, its
// heartbeats and its end into the journal beside its own executable, and can be
// told to fail, to linger, or to leave children behind.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ejd/internal/rig/journal"
)

type options struct {
	step, until, output, say, actFor string
	length, beat                     time.Duration
	exit, failing, onlyShard         int
	stubborn                         bool
	children                         []string
}

func main() {
	var o options
	flag.StringVar(&o.step, "step", "", "say that this is `before` or after")
	flag.DurationVar(&o.length, "for", 0, "work for this long")
	flag.StringVar(&o.until, "until", "", "work until this `file` exists beside the probe")
	flag.DurationVar(&o.beat, "beat", 25*time.Millisecond, "the time between heartbeats")
	flag.IntVar(&o.exit, "exit", 0, "the exit `code`")
	flag.IntVar(&o.failing, "attempts", 0, "-exit holds only for the first `n` attempts")
	flag.IntVar(&o.onlyShard, "shard", -1, "-exit holds only for the shard with this `index`")
	flag.StringVar(&o.output, "output", "", "write this `text`, with variables expanded, to EJD_OUTPUT")
	flag.StringVar(&o.say, "say", "", "print this `text`, with variables expanded")
	flag.BoolVar(&o.stubborn, "stubborn", false, "ignore SIGTERM")
	flag.StringVar(&o.actFor, "act-for", "", "be a child of the attempt with this `id`, and beat until killed")
	flag.Func("child", "start a child that beats until killed: `plain`, stubborn or setsid", func(kind string) error {
		if !slices.Contains([]string{"plain", "stubborn", "setsid"}, kind) {
			return errors.New("no such kind of child")
		}
		o.children = append(o.children, kind)
		return nil
	})
	flag.Parse()
	code, err := run(o)
	if err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		code = 99
	}
	os.Exit(code)
}

type probe struct {
	options
	self, id string
	journal  *os.File
}

func run(o options) (int, error) {
	if o.stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	p := probe{options: o, id: o.actFor}
	var err error
	if p.self, err = os.Executable(); err != nil {
		return 0, err
	}
	if p.journal, err = os.OpenFile(p.beside(journal.FileName), os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return 0, err
	}
	if p.actFor != "" {
		if err := p.write(journal.Line{Kind: journal.Child, PID: os.Getpid()}); err != nil {
			return 0, err
		}
		return 0, p.beatWhile(func() bool { return true })
	}

	begun := time.Now()
	p.id = fmt.Sprintf("%d.%d", os.Getpid(), begun.UnixMilli())
	if err := p.start(); err != nil {
		return 0, err
	}
	if err := p.beatWhile(func() bool { return time.Since(begun) < p.length || p.held() }); err != nil {
		return 0, err
	}
	if p.output != "" {
		if err := os.WriteFile(os.Getenv("EJD_OUTPUT"), []byte(os.ExpandEnv(p.output)), 0o600); err != nil {
			return 0, err
		}
	}
	code := p.exitCode()
	return code, p.write(journal.Line{Kind: journal.End, Exit: code})
}

func (p *probe) beside(name string) string { return filepath.Join(filepath.Dir(p.self), name) }

func (p *probe) held() bool {
	if p.until == "" {
		return false
	}
	_, err := os.Stat(p.beside(os.ExpandEnv(p.until)))
	return err != nil
}

func (p *probe) start() error {
	line := journal.Line{Kind: journal.Start, PID: os.Getpid(), Step: p.step, Env: map[string]string{}}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "EJD_") {
			line.Env[name] = value
		}
	}
	if path := os.Getenv("EJD_RESULTS"); path != "" {
		results, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		line.Results = string(results)
	}
	if err := p.write(line); err != nil {
		return err
	}
	if p.say != "" {
		fmt.Println(os.ExpandEnv(p.say))
	}
	for _, kind := range p.children {
		child := exec.Command(p.self, "-act-for", p.id, "-beat", p.beat.String(), "-stubborn="+strconv.FormatBool(kind == "stubborn"))
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: kind == "setsid"}
		if err := child.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (p *probe) beatWhile(working func() bool) error {
	for working() {
		time.Sleep(p.beat)
		// A probe that a faulty build let escape must not outlive its test.
		if _, err := os.Stat(p.journal.Name()); err != nil {
			return err
		}
		if err := p.write(journal.Line{Kind: journal.Beat}); err != nil {
			return err
		}
	}
	return nil
}

func (p *probe) exitCode() int {
	attempt, _ := strconv.Atoi(os.Getenv("EJD_ATTEMPT"))
	if p.failing > 0 && attempt > p.failing {
		return 0
	}
	if p.onlyShard >= 0 && os.Getenv("EJD_SHARD_INDEX") != strconv.Itoa(p.onlyShard) {
		return 0
	}
	return p.exit
}

func (p *probe) write(line journal.Line) error {
	line.ID, line.At = p.id, time.Now().UnixNano()
	return json.NewEncoder(p.journal).Encode(line)
}
