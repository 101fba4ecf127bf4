package alert_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
	"ejd/pkg/history"
	"ejd/pkg/notify"
)

// inbox is a webhook. The notifier ops posts to it, and so does team, under another path.
type inbox struct {
	t   testing.TB
	url string

	mu       sync.Mutex
	messages []received
}

type received struct {
	notify.Message
	notifier string
}

func newInbox(t testing.TB) *inbox {
	in := &inbox{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		m := received{notifier: r.URL.Path[1:]}
		if json.NewDecoder(r.Body).Decode(&m.Message) != nil {
			return // its sender was killed
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		// Delivery is at least once, and an agent that is stopped may repeat its last.
		if !slices.ContainsFunc(in.messages, func(was received) bool { return was.ID == m.ID && was.Time.Equal(m.Time) && was.Sender == m.Sender }) {
			in.messages = append(in.messages, m)
		}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) config() string {
	return fmt.Sprintf("notifiers: {ops: {webhook: %s/ops}, team: {webhook: %[1]s/team}}\nnotify: [ops]", in.url)
}

// about gives the messages about a job or an agent: of one event, or with "" of all.
func (in *inbox) about(subject string, event notify.Event) (found []received) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, m := range in.messages {
		if strings.HasPrefix(m.Job+m.Agent, subject) && (event == "" || m.Event == event) {
			found = append(found, m)
		}
	}
	return found
}

func (in *inbox) wait(subject string, event notify.Event) received {
	in.t.Helper()
	if !rig.Within(rig.Patience, func() bool { return len(in.about(subject, event)) > 0 }) {
		in.t.Fatalf("no %s about %s among %+v", event, subject, in.about("", ""))
	}
	return in.about(subject, event)[0]
}

// expect checks all that has been said of a subject.
func (in *inbox) expect(subject string, want ...notify.Event) {
	in.t.Helper()
	var got []notify.Event
	for _, m := range in.about(subject, "") {
		got = append(got, m.Event)
	}
	if !slices.Equal(got, want) {
		in.t.Errorf("about %s: got %v, want %v\n%+v", subject, got, want, in.about(subject, ""))
	}
}

// waitQuiet waits until each agent has dealt with its last failure of a job, and has delivered all its messages.
func waitQuiet(t *testing.T, job string, agents ...*rig.Agent) {
	t.Helper()
	entries := agents[0].History(job)
	for _, a := range agents {
		failedAt := entries[slices.IndexFunc(entries, func(e history.Entry) bool { return e.Agent == a.Name && e.Result != "ok" })].EndedAt
		rig.Wait(t, a.Name+" to have nothing more to tell", func() bool {
			var memo struct{ Bookmark int64 }
			data, _ := os.ReadFile(filepath.Join(a.StateDir, "alerts.json"))
			waiting, _ := os.ReadDir(filepath.Join(a.StateDir, "outbox"))
			return json.Unmarshal(data, &memo) == nil && memo.Bookmark > failedAt.UnixMilli() && len(waiting) == 0
		})
	}
}

// untilFixed fails until the cluster's folder has the file "fixed".
const untilFixed = "command: 'echo \"shard $EJD_SHARD_INDEX is broken\"; test -e $DIR/fixed || exit 3'\n"

// The tests mostly wait, so all run at once whatever -parallel says.
func TestWithRealAgents(t *testing.T) {
	zooKeeper := []string{zktest.Start(t).Addr}
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]struct {
		options rig.Options
		run     func(*testing.T, *rig.Cluster, *inbox)
	}{
		"twenty failed shards on three agents send one message": {rig.Options{ZooKeeper: zooKeeper}, twentyFailedShards},
		"a killed leader is told of by the next":                {rig.Options{ZooKeeper: zooKeeper}, killedLeader},
		"a failure on an agent that is leaving":                 {rig.Options{ZooKeeper: zooKeeper}, failingOnTheWayOut},
		"a job that nobody can run":                             {rig.Options{ZooKeeper: zooKeeper}, nobodyCanRun},
		"an agent says that it has lost ZooKeeper":              {rig.Options{ZooKeeper: zooKeeper, Proxied: true, SessionTimeout: 6 * time.Second}, cutOff},
		"what is mended, stopped or silenced sends nothing":     {rig.Options{}, nothingToTell},
		"a job that fails every second floods nobody":           {rig.Options{}, failingEverySecond},
		"many jobs at once are folded":                          {rig.Options{}, manyJobs},
		"a crash is told of, and a stop or an upgrade is not":   {rig.Options{ZooKeeper: zooKeeper}, quickRestart},
		"a restart loses no alert":                              {rig.Options{}, restart},
		"a notifier that is down is mended by a reload":         {rig.Options{}, reload},
		"an overrun and the slots that it costs":                {rig.Options{}, overrun},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				in := newInbox(t)
				test.options.Config = in.config()
				test.run(t, rig.New(t, test.options), in)
			})
		})
	}
}

func twentyFailedShards(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("wide", "shards: 24\ncommand: 'test $EJD_SHARD_INDEX != 23 || $PROBE -until last; test $EJD_SHARD_INDEX -lt 4 || test -e $DIR/fixed || { echo \"shard $EJD_SHARD_INDEX is broken\"; exit 3; }'")
	c.WriteJob("other", "command: 'false'")
	agents := c.StartAgents(3)
	agents[0].WaitOwners("wide", 3)
	agents[0].Run("trigger", "wide")
	agents[0].WaitEntries("wide", 23)
	// A later failure overtakes the run that waits for its last shard.
	agents[0].Run("trigger", "other")
	in.wait("other", notify.RunFailed)
	in.expect("wide")
	c.Write("last", "")
	last := agents[0].WaitEntries("wide", 24)[0]

	m := in.wait("wide", notify.RunFailed)
	hosts := map[string]bool{}
	for _, s := range m.Shards {
		hosts[s.Agent] = true
	}
	if len(m.Shards) != 20 || len(hosts) != 3 || m.Total != 24 || *m.Shards[0].ExitCode != 3 || m.RunID != last.RunID || m.Output != "shard 4 is broken" {
		t.Errorf("got %+v", m)
	}
	if shown := agents[1].Run(strings.Fields(m.Command)[1:]...); !strings.Contains(shown, "shard 4 is broken") {
		t.Errorf("%s shows %q", m.Command, shown)
	}
	waitQuiet(t, "wide", agents...)

	// The recovery is owed even when the teller has gone, and others run the shards.
	c.Agent(m.Sender).Stop()
	others := slices.DeleteFunc(agents, func(a *rig.Agent) bool { return a.Name == m.Sender })
	c.Write("fixed", "")
	others[0].Run("retry", "wide", "--wait")
	in.wait("wide", notify.Recovered)
	in.expect("", notify.RunFailed, notify.RunFailed, notify.Recovered)
}

func failingOnTheWayOut(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("last", "command: [$PROBE, -until, end, -exit, 3]")
	agents := c.StartAgents(2)
	owner := c.Agent(agents[0].WaitOwners("last", 1)[0])
	owner.Run("trigger", "last")
	c.WaitAttempts("last", 1)
	owner.Signal(syscall.SIGTERM)
	owner.WaitLog("leaving")
	c.Write("end", "")
	owner.WaitExit()
	if m := in.wait("last", notify.RunFailed); len(m.Shards) != 1 || m.Shards[0].Agent != owner.Name || *m.Shards[0].ExitCode != 3 {
		t.Errorf("got %+v", m)
	}
	owner.Start()
	waitQuiet(t, "last", owner)
	in.expect("last", notify.RunFailed)
}

func killedLeader(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("long", "shards: 2\ncommand: [$PROBE, -until, end]")
	agents := c.StartAgents(2)
	agents[0].WaitOwners("long", 2)
	agents[0].Run("trigger", "long")
	c.WaitAttempts("long", 2)
	leader := c.Agent(agents[0].Status().Leader)
	leader.Kill()
	c.Write("end", "")

	if m := in.wait(leader.Name, notify.AgentVanished); m.Sender == leader.Name {
		t.Errorf("got %+v", m)
	}
	if m := in.wait("long", notify.RunFailed); m.Result != "lost" || len(m.Shards) != 1 || m.Shards[0].Agent != leader.Name {
		t.Errorf("got %+v", m)
	}
	leader.Start()
	in.wait(leader.Name, notify.Recovered)
	waitQuiet(t, "long", leader)
	in.expect(leader.Name, notify.AgentVanished, notify.Recovered)
	in.expect("long", notify.RunFailed)
}

func nobodyCanRun(t *testing.T, c *rig.Cluster, in *inbox) {
	leader := c.StartAgents(1)[0]
	// The leader has none of these files.
	host := c.Add(rig.AgentOptions{Name: "host"})
	host.WriteJob("backup", "command: 'true'\nnotify: [team]")
	host.WriteJob("silent", "command: 'true'\nnotify: []")
	host.WriteJob("off", "command: 'true'\ndisabled: true")
	host.Start()
	leader.WaitOwners("backup", 1)
	host.Stop()
	if m := in.wait("backup", notify.Unrunnable); m.notifier != "team" {
		t.Errorf("got %+v", m)
	}
	host.Start()
	in.wait("backup", notify.Recovered)
	in.expect("", notify.Unrunnable, notify.Recovered)
}

func cutOff(_ *testing.T, c *rig.Cluster, in *inbox) {
	a := c.StartAgents(1)[0]
	a.Partition()
	in.wait(a.Name, notify.AgentDisconnected)
	a.Heal()
	in.wait(a.Name, notify.Recovered)
	in.expect("", notify.AgentDisconnected, notify.Recovered)
}

func nothingToTell(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("retried", "retries: 1\nretry_delay: 1s\ncommand: [$PROBE, -exit, 1, -attempts, 1]")
	c.WriteJob("stopped", "before: [$PROBE, -step, before, -until, never]\ncommand: 'true'")
	c.WriteJob("silenced", "notify: []\ncommand: 'false'")
	c.WriteJob("slow", "notify: [team]\ntimeout: 1s\ncommand: sleep 600")
	a := c.StartAgents(1)[0]
	a.Run("trigger", "stopped")
	c.WaitAttempts("stopped", 1)
	a.Run("stop", "stopped")
	a.Run("trigger", "retried", "--wait")
	a.Try("trigger", "silenced", "--wait")
	a.Run("trigger", "slow")
	if m := in.wait("slow", notify.RunFailed); m.Result != "timeout" || m.notifier != "team" {
		t.Errorf("got %+v", m)
	}
	waitQuiet(t, "slow", a)
	in.expect("", notify.RunFailed)
}

func failingEverySecond(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("tick", "schedule: '@every 1s'\nshards: 2\n"+untilFixed)
	a := c.StartAgents(1)[0]
	in.wait("tick", notify.RunFailed)
	a.WaitEntries("tick", 16)
	c.Write("fixed", "")
	if m := in.wait("tick", notify.Recovered); m.HeldBack == 0 {
		t.Errorf("got %+v", m)
	}
	if failures := in.about("tick", notify.RunFailed); len(failures) != 1 {
		t.Errorf("got %+v", failures)
	}
}

func manyJobs(t *testing.T, c *rig.Cluster, in *inbox) {
	const jobs = 100
	var file strings.Builder
	for i := range jobs {
		fmt.Fprintf(&file, "---\nname: j%d\nschedule: '@every 4s'\n%s", i, untilFixed)
	}
	c.WriteJob("many", file.String())
	c.StartAgents(1)
	if m := in.wait("a group of", notify.RunFailed); !strings.Contains(m.Reason, " more") {
		t.Errorf("got %+v", m)
	}
	c.Write("fixed", "")
	in.wait("a group of", notify.Recovered)
	// Those that fail first may each get a message, up to the budget.
	if got := in.about("", notify.RunFailed); len(got) > 22 {
		t.Errorf("%d messages: %+v", len(got), got)
	}
}

func restart(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("pair", "shards: 2\ncommand: 'test $EJD_SHARD_INDEX = 1 && exec $PROBE -until end; echo no luck; exit 3'")
	a := c.StartAgents(1)[0]
	a.Run("trigger", "pair")
	a.WaitEntries("pair", 1)
	c.WaitAttempts("pair", 1)
	a.Kill() // while the message waits for shard 1
	a.Start()
	m := in.wait("pair", notify.RunFailed)
	if len(m.Shards) != 2 || m.Shards[0].Result != "failed" || m.Shards[1].Result != "lost" || m.Output != "no luck" {
		t.Errorf("got %+v", m)
	}
	waitQuiet(t, "pair", a)

	a.Signal(syscall.SIGUSR2)
	a.WaitLog("executing the binary anew")
	c.Write("end", "")
	c.WriteJob("pair", "shards: 2\ncommand: 'true'")
	rig.Wait(t, "a run that is ok", func() bool { return a.Try("reload").Code == 0 && a.Try("trigger", "pair", "--wait").Code == 0 })
	in.wait("pair", notify.Recovered)
	in.expect("pair", notify.RunFailed, notify.Recovered)
	in.expect(a.Name, notify.AgentRestarted)
}

func quickRestart(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("bad", "command: 'false'")
	a := c.StartAgents(1)[0]
	a.Stop()
	a.Start()
	a.WaitOnline()
	a.Signal(syscall.SIGUSR2)
	a.WaitLog("executing the binary anew")
	rig.Wait(t, "a trigger to be taken", func() bool { return a.Try("trigger", "bad").Code == 0 })
	in.wait("bad", notify.RunFailed)
	waitQuiet(t, "bad", a)
	in.expect(a.Name)

	a.Kill()
	a.Start()
	in.wait(a.Name, notify.AgentRestarted)
	in.expect("", notify.RunFailed, notify.AgentRestarted)
}

func reload(t *testing.T, c *rig.Cluster, in *inbox) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	c.WriteJob("bad", "command: 'false'")
	a := c.Add(rig.AgentOptions{})
	working, err := os.ReadFile(a.ConfigFile)
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(a.ConfigFile, []byte(strings.ReplaceAll(string(working), in.url, down.URL)), 0o644))
	a.Start()
	a.WaitOnline()
	a.Run("trigger", "bad")
	a.WaitStatus("a problem", func(s rig.Status) bool { return s.HasProblem("notifier ops fails") })
	rig.Check(t, os.WriteFile(a.ConfigFile, working, 0o644))
	a.Signal(syscall.SIGHUP)
	in.wait("bad", notify.RunFailed)
	a.WaitStatus("no problem", func(s rig.Status) bool { return len(s.Problems) == 0 })
	waitQuiet(t, "bad", a)
	in.expect("", notify.RunFailed)
}

func overrun(t *testing.T, c *rig.Cluster, in *inbox) {
	c.WriteJob("slow", "schedule: '@every 1s'\nmisfire: skip\ncommand: [$PROBE, -until, end]")
	a := c.StartAgents(1)[0]
	m := in.wait("slow", notify.Overrun)
	c.Write("end", "")
	missed := in.wait("slow", notify.SlotsMissed)
	in.wait("slow", notify.Recovered)
	entries := a.History("slow")
	if !slices.ContainsFunc(entries, func(e history.Entry) bool { return e.RunID == m.RunID && e.Result == "ok" }) ||
		!slices.ContainsFunc(entries, func(e history.Entry) bool { return e.RunID == missed.RunID && e.Count == missed.Missed }) {
		t.Errorf("got %+v and %+v, and history has %+v", m, missed, entries)
	}
}
