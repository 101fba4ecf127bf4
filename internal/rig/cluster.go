package rig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"ejd/internal/rig/journal"
	"ejd/internal/zktest"
)

// Options describe a cluster. The zero value is one host on the embedded registry.
type Options struct {
	// ZooKeeper lists the servers. Each cluster has a namespace of its own, so
	// many can share them.
	ZooKeeper []string
	// Proxied gives each agent its own proxy to each server.
	Proxied bool
	// SessionTimeout is 30 s unless set, so that a busy machine ends no session.
	SessionTimeout time.Duration
	MaxPause       time.Duration
	// Config is more top-level YAML for every agent's configuration. It may
	// hold any key but name, jobs_dir, state_dir, secret_file, zookeeper and peer.
	Config string
	// Unprivileged runs agents as an ordinary user even when the test is root's.
	Unprivileged bool
}

// Cluster is a set of agents, and one folder with all that they and their probes write.
// In job files and configuration, $DIR stands for that folder and $PROBE for the probe.
type Cluster struct {
	Options
	Dir, Namespace string
	// Binary is the cluster's own copy of ejd.
	Binary string

	t       T
	mu      sync.Mutex
	agents  []*Agent
	jobs    map[string]string
	journal *journal.Reader
}

// New prepares a cluster with no agent yet. When t ends, so do all its processes.
func New(t T, o Options) *Cluster {
	t.Helper()
	p, err := built()
	Check(t, err)
	// Not t.TempDir: other users must be able to enter, and sockets need short paths.
	dir, err := os.MkdirTemp("", "ejd-")
	Check(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	Check(t, err)
	if o.SessionTimeout == 0 {
		o.SessionTimeout = 30 * time.Second
	}
	c := &Cluster{
		Options: o, Dir: dir, Namespace: filepath.Base(dir), Binary: filepath.Join(dir, "ejd"),
		t: t, jobs: map[string]string{}, journal: journal.NewReader(filepath.Join(dir, journal.FileName)),
	}
	t.Cleanup(c.close)
	c.mkdir(dir)
	Check(t, install(c.Binary, p.ejd))
	Check(t, install(c.Path("probe"), p.probe))
	Check(t, replace(c.Path(journal.FileName), nil, 0o666))
	return c
}

// Path names a file in the cluster's folder.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, name) }

// Write puts a file into the cluster's folder. Writing NAME ends every `$PROBE -until NAME`.
func (c *Cluster) Write(name, content string) {
	c.t.Helper()
	Check(c.t, replace(c.Path(name), []byte(c.expand(content)), 0o644))
}

func (c *Cluster) expand(text string) string {
	return strings.NewReplacer("$PROBE", c.Path("probe"), "$DIR", c.Dir).Replace(text)
}

// nobody is the ordinary user of a test that runs as root.
const nobody = 65534

func (c *Cluster) credential() *syscall.Credential {
	if c.Unprivileged && os.Getuid() == 0 {
		return &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return nil
}

// mkdir makes a folder that belongs to the agents' user.
func (c *Cluster) mkdir(dir string) {
	c.t.Helper()
	Check(c.t, os.MkdirAll(dir, 0o755))
	Check(c.t, os.Chmod(dir, 0o755))
	if c.credential() != nil {
		Check(c.t, os.Chown(dir, nobody, nobody))
	}
}

// Agents lists every agent that was added, running or not.
func (c *Cluster) Agents() []*Agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.agents)
}

// Agent finds an agent by its name.
func (c *Cluster) Agent(name string) *Agent {
	c.t.Helper()
	for _, a := range c.Agents() {
		if a.Name == name {
			return a
		}
	}
	c.t.Fatalf("there is no agent %q", name)
	return nil
}

// StartAgents adds and starts n agents, named a01, a02 and so on, and waits until they are online.
func (c *Cluster) StartAgents(n int) []*Agent {
	c.t.Helper()
	agents := make([]*Agent, n)
	for i := range agents {
		agents[i] = c.Add(AgentOptions{})
		agents[i].Start()
	}
	for _, a := range agents {
		a.WaitOnline()
	}
	return agents
}

// WriteJob writes NAME.yaml on every agent, and on those that are added later.
func (c *Cluster) WriteJob(name, yaml string) {
	c.t.Helper()
	c.mu.Lock()
	c.jobs[name] = yaml
	c.mu.Unlock()
	for _, a := range c.Agents() {
		a.WriteJob(name, yaml)
	}
}

// RemoveJob undoes WriteJob.
func (c *Cluster) RemoveJob(name string) {
	c.t.Helper()
	c.mu.Lock()
	delete(c.jobs, name)
	c.mu.Unlock()
	for _, a := range c.Agents() {
		Check(c.t, os.Remove(a.JobFile(name)))
	}
}

// enrol adds an agent to the list, and gives the job files that it should begin with.
func (c *Cluster) enrol(a *Agent) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.agents = append(c.agents, a)
	return maps.Clone(c.jobs)
}

// Reinstall replaces the binary with a new file, as a package upgrade does.
func (c *Cluster) Reinstall() {
	c.t.Helper()
	p, err := built()
	Check(c.t, err)
	Check(c.t, install(c.Binary, p.ejd))
}

// Attempts gives all that the probes have written so far.
func (c *Cluster) Attempts() journal.Attempts {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	attempts, err := c.journal.Attempts()
	Check(c.t, err)
	return attempts
}

// WaitAttempts waits until a job's probes have started n times, and gives their attempts.
func (c *Cluster) WaitAttempts(job string, n int) (attempts journal.Attempts) {
	c.t.Helper()
	Wait(c.t, fmt.Sprintf("%d attempts of %s", n, job), func() bool {
		attempts = c.Attempts().Of(job)
		return len(attempts) >= n
	})
	return attempts
}

func (c *Cluster) close() {
	agents := c.Agents()
	if c.t.Failed() {
		for _, a := range agents {
			c.t.Logf("the end of %s's log:\n%s", a.Name, lastLines(a.Log(), 25))
		}
	}
	// A polite stop lets wardens take their cgroups away, those of killed agents too.
	Within(10*time.Second, func() bool {
		for _, a := range agents {
			a.Signal(syscall.SIGCONT)
			a.Signal(syscall.SIGTERM)
		}
		return !slices.ContainsFunc(agents, (*Agent).Running) && len(runningFrom(c.Dir)) == 0
	})
	for _, a := range agents {
		a.Vanish()
		a.Network((*zktest.Proxy).Close)
	}
	Within(Patience, func() bool {
		left := runningFrom(c.Dir)
		for _, pid := range left {
			Send(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
	if os.Getenv("EJD_KEEP") != "" {
		c.t.Logf("kept %s", c.Dir)
	} else if err := os.RemoveAll(c.Dir); err != nil {
		c.t.Errorf("%v", err)
	}
}

func lastLines(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n-1):], "")
}
