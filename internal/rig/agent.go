package rig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"ejd/internal/child"
	"ejd/internal/zktest"
)

// AgentOptions say how one agent differs from the others.
type AgentOptions struct {
	Name   string
	Config string   // more top-level YAML, as in Options
	Env    []string // besides PATH, LANG and EJD_CLOCK_FILE, which are all that it gets
	// SecretFile replaces the one that the cluster shares.
	SecretFile string
	// Wrap is a command that ends by executing its arguments, such as prlimit.
	Wrap []string
}

// Agent is one host: its files, and the process that runs on them, if any does.
type Agent struct {
	AgentOptions
	Dir, JobsDir, StateDir, ConfigFile string
	// Proxies stand between this agent and each server, in a proxied cluster.
	Proxies []*zktest.Proxy

	c       *Cluster
	process atomic.Pointer[child.Process] // the latest; nil before the first start
}

// Add prepares an agent, with the cluster's job files, and does not start it.
func (c *Cluster) Add(o AgentOptions) *Agent {
	c.t.Helper()
	place := fmt.Sprintf("a%02d", len(c.Agents())+1)
	o.Name, o.SecretFile = cmp.Or(o.Name, place), cmp.Or(o.SecretFile, c.Path("secret"))
	dir := c.Path(place)
	a := &Agent{
		AgentOptions: o, c: c, Dir: dir,
		JobsDir: filepath.Join(dir, "jobs"), StateDir: filepath.Join(dir, "state"), ConfigFile: filepath.Join(dir, "ejd.yaml"),
	}
	c.mkdir(a.Dir)
	c.mkdir(a.JobsDir)
	config := fmt.Sprintf("name: %q\njobs_dir: %q\nstate_dir: %q\nsecret_file: %q\npeer: {listen: '127.0.0.1:0'}\n",
		a.Name, a.JobsDir, a.StateDir, a.SecretFile)
	if len(c.ZooKeeper) > 0 {
		config += fmt.Sprintf("zookeeper: {servers: [%s], namespace: %s, session_timeout: %s, max_pause: %s}\n",
			strings.Join(a.route(), ", "), c.Namespace, c.SessionTimeout, cmp.Or(c.MaxPause, time.Minute))
	}
	Check(c.t, replace(a.ConfigFile, []byte(config+c.expand(c.Config+"\n"+o.Config+"\n")), 0o644))
	a.SetClock(0)
	for name, yaml := range c.enrol(a) {
		a.WriteJob(name, yaml)
	}
	return a
}

// JobFile is the path of the file that WriteJob writes.
func (a *Agent) JobFile(name string) string { return filepath.Join(a.JobsDir, name+".yaml") }

// WriteJob writes NAME.yaml on this agent alone.
func (a *Agent) WriteJob(name, yaml string) {
	a.c.t.Helper()
	Check(a.c.t, replace(a.JobFile(name), []byte(a.c.expand(yaml)), 0o644))
}

func (a *Agent) clockFile() string { return filepath.Join(a.Dir, "clock") }

// SetClock makes the agent's wall clock differ from the machine's by offset.
func (a *Agent) SetClock(offset time.Duration) {
	a.c.t.Helper()
	Check(a.c.t, replace(a.clockFile(), []byte(offset.String()), 0o644))
}

// Command prepares a run of ejd with this agent's configuration, as its user.
func (a *Agent) Command(args ...string) *exec.Cmd { return a.command(nil, args) }

// Wrapped is Command, inside the agent's Wrap.
func (a *Agent) Wrapped(args ...string) *exec.Cmd { return a.command(a.Wrap, args) }

func (a *Agent) command(wrap, args []string) *exec.Cmd {
	argv := slices.Concat(wrap, []string{a.c.Binary, "--config", a.ConfigFile}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = a.Dir
	cmd.Env = append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "EJD_CLOCK_FILE=" + a.clockFile()}, a.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Credential: a.c.credential()}
	return cmd
}

// Start starts the agent's process, and waits for nothing.
func (a *Agent) Start() {
	t := a.c.t
	t.Helper()
	if a.Running() {
		t.Fatalf("%s is running already", a.Name)
	}
	process, err := child.Start(a.Wrapped("agent"), a.logFile())
	Check(t, err)
	a.process.Store(process)
}

// PID is the agent's process id, or 0 while it does not run.
func (a *Agent) PID() int {
	process := a.process.Load()
	if process == nil {
		return 0
	}
	select {
	case <-process.Done():
		return 0
	default:
		return process.PID()
	}
}

// Running says whether the agent's process exists.
func (a *Agent) Running() bool { return a.PID() != 0 }

// WardenPID is the process id of the agent's warden, or 0.
func (a *Agent) WardenPID() int {
	for _, pid := range Children(a.PID()) {
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
		if slices.Contains(strings.Split(string(argv), "\x00"), "warden") {
			return pid
		}
	}
	return 0
}

// Signal signals the agent's process alone, if it runs.
func (a *Agent) Signal(signal syscall.Signal) { Send(a.PID(), signal) }

// WaitExit waits for the agent's process to end, and gives its exit code: -1 after a signal.
func (a *Agent) WaitExit() int {
	a.c.t.Helper()
	process := a.process.Load()
	if process == nil {
		a.c.t.Fatalf("%s was never started", a.Name)
		return 0
	}
	select {
	case <-process.Done():
	case <-time.After(Patience):
		a.c.t.Fatalf("%s did not exit within %s", a.Name, Patience)
	}
	return process.ExitCode()
}

// Stop sends SIGTERM, and waits for the agent to drain and exit with 0.
func (a *Agent) Stop() {
	a.c.t.Helper()
	a.Signal(syscall.SIGTERM)
	if code := a.WaitExit(); code != 0 {
		a.c.t.Fatalf("%s exited with %d after SIGTERM", a.Name, code)
	}
}

// Kill is kill -9 of the agent, which leaves its warden to clean up.
func (a *Agent) Kill() {
	a.c.t.Helper()
	a.Signal(syscall.SIGKILL)
	a.WaitExit()
}

// Vanish is the loss of the whole host: the agent, its warden and its commands
// end with no chance to tell anyone. Its disk stays.
func (a *Agent) Vanish() {
	a.c.t.Helper()
	pid := a.PID()
	if pid == 0 {
		return
	}
	halt := func(pid int) {
		Send(pid, syscall.SIGSTOP)
		Within(Patience, func() bool { return State(pid) == "T" || !Alive(pid) })
	}
	halt(pid)
	for _, warden := range Children(pid) {
		halt(warden)
		killBelow(warden)
		Send(warden, syscall.SIGKILL)
	}
	a.Kill()
}

func (a *Agent) logFile() string { return filepath.Join(a.Dir, "log") }

// Log is all that the agent has printed, in all its lives.
func (a *Agent) Log() string {
	data, _ := os.ReadFile(a.logFile()) // there is none before the first start
	return string(data)
}

// WaitLog waits for the agent's log to hold text.
func (a *Agent) WaitLog(text string) {
	a.c.t.Helper()
	Wait(a.c.t, fmt.Sprintf("%q in %s's log", text, a.Name), func() bool { return strings.Contains(a.Log(), text) })
}

// Answers says whether the agent serves its control socket.
func (a *Agent) Answers() bool {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(a.StateDir, "ejd.sock"))
	}}
	answer, err := (&http.Client{Transport: transport, Timeout: time.Second}).Get("http://ejd/healthz")
	return err == nil && answer.Body.Close() == nil
}
