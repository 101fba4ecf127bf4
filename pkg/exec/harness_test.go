package exec

import (
	"context"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	self     = "/proc/self/exe"
	nobody   = 65534
	patient  = 60 * time.Second
	testPath = "PATH=/usr/local/bin:/usr/bin:/bin"
)

// TestMain lets the test binary play the warden, an agent, and an agent's OnOrphan.
func TestMain(m *testing.M) {
	roles := map[string]func() error{"warden": Serve, "agent": playAgent, "orphan": playOrphan}
	if len(os.Args) < 2 || roles[os.Args[1]] == nil {
		os.Exit(m.Run())
	}
	if err := roles[os.Args[1]](); err != nil {
		fmt.Fprintln(os.Stderr, os.Args[1]+":", err)
		os.Exit(1)
	}
}

// TestAsOrdinaryUser has root run every other test again as nobody, who can make no cgroups.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("the other tests already run as an ordinary user")
		return
	}
	t.Parallel()
	cmd := osexec.Command(self, "-test.timeout=5m")
	cmd.Dir, cmd.Env = "/", []string{testPath}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// rig is a warden and all that it has reported.
type rig struct {
	*Warden
	t       testing.TB
	options Options
	dir     string

	mu     sync.Mutex
	events []Event
}

// eachWay runs a test with /proc alone and, for a user who may make them, with cgroups.
func eachWay(t *testing.T, test func(t *testing.T, o Options)) {
	t.Parallel()
	ways := map[string]bool{"proc": true}
	if home, err := homeCgroup(); err == nil && unix.Access(home, unix.W_OK) == nil {
		ways["cgroups"] = false
	}
	for name, noCgroups := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := options(t)
			o.NoCgroups = noCgroups
			test(t, o)
		})
	}
}

func options(t testing.TB) Options {
	state := t.TempDir()
	return Options{Argv: []string{self, "warden"}, StateDir: state, OutputDir: filepath.Join(state, "output")}
}

// open starts a warden with a long lease.
func open(t testing.TB, o Options) *rig {
	r, _ := openUnleased(t, o)
	r.Lease(Now().Add(time.Hour))
	return r
}

func openUnleased(t testing.TB, o Options) (*rig, []Leftover) {
	t.Helper()
	r := &rig{t: t, options: o, dir: t.TempDir()}
	w, leftovers, err := Open(t.Context(), o, func(events []Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, events...)
	})
	must(t, err)
	r.Warden = w
	t.Cleanup(func() { must(t, w.Close()) })
	return r, leftovers
}

func shell(id ID, dir, script string) Command {
	return Command{
		ID: id, Tag: fmt.Append(nil, "tag ", id), Argv: []string{"sh", "-c", script}, Env: []string{testPath},
		Dir: dir, KillGrace: time.Hour, MaxOutput: 1 << 20,
	}
}

func (r *rig) shell(id ID, script string) Command { return shell(id, r.dir, script) }

func (r *rig) start(commands ...Command) { r.Start(commands) }

func (r *rig) run(c Command) *Ending {
	r.t.Helper()
	r.start(c)
	return r.ending(c.ID)
}

func (r *rig) seen(kind EventKind, id ID) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []Event
	for _, e := range r.events {
		if e.Kind == kind && e.ID == id {
			found = append(found, e)
		}
	}
	return found
}

func (r *rig) await(kind EventKind, id ID) Event {
	r.t.Helper()
	eventually(r.t, fmt.Sprintf("event %d of command %d", kind, id), func() bool { return len(r.seen(kind, id)) > 0 })
	return r.seen(kind, id)[0]
}

func (r *rig) ending(id ID) *Ending {
	r.t.Helper()
	return r.await(Ended, id).Ending
}

func (r *rig) estate() estate {
	r.Warden.mu.Lock()
	defer r.Warden.mu.Unlock()
	if r.child == nil {
		return estate{}
	}
	return r.child.welcome.Estate
}

// slippery starts descendants that get away from their parent in every way, each
// of which writes its process id to the file pids and then beats into beats.
const (
	slippery = `
beat='echo $$ >>pids; while :; do echo >>beats; sleep 0.02; done'
sh -c "$beat" &
sh -c "trap '' TERM; $beat" &
setsid sh -c "$beat" &
(setsid sh -c "$beat" >/dev/null 2>&1 &)
(env -i setsid sh -c "$beat" &)
(env -i sh -c "$beat" >/dev/null 2>&1 &)
`
	slipperyCount = 6
	// traceless shows neither session, environment nor pipe.
	traceless = `(env -i setsid sh -c 'echo $$ >>pids; exec sleep 600' >/dev/null 2>&1 &)` + "\n"
)

func awaitPIDs(t testing.TB, dir string, n int) []int {
	t.Helper()
	eventually(t, "the processes have started", func() bool { return len(words(dir+"/pids")) >= n })
	var pids []int
	for _, word := range words(dir + "/pids") {
		pid, err := strconv.Atoi(word)
		must(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func alive(pid int) bool {
	p, ok := readProcess(pid)
	return ok && !p.dead()
}

func wantDead(t testing.TB, pids []int) {
	t.Helper()
	if i := slices.IndexFunc(pids, alive); i >= 0 {
		t.Errorf("process %d of %v is alive", i, pids)
	}
}

// still reports whether a process is stopped, or is in a frozen cgroup.
func still(pid int) bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	membership, _ := os.ReadFile(procPath(pid, "cgroup"))
	cgroup, _ := findCgroup(string(membership), mounts)
	events, _ := os.ReadFile(cgroup + "/cgroup.events")
	p, ok := readProcess(pid)
	if ok && p.state == 'D' { // A shell in vfork waits like this for its stopped child.
		all, _ := readFamily()
		return slices.ContainsFunc(all[pid], process.stopped) || counter(events, "frozen") == 1
	}
	return ok && p.state == 'T' || counter(events, "frozen") == 1
}

func awaitStill(t testing.TB, pids []int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprintf("process %d of %v is paused", pid, pids), func() bool { return still(pid) })
	}
}

func size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patient)
	defer cancel()
	if poll(ctx, condition) != nil {
		t.Fatal("gave up waiting for:", what)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEnding(t testing.TB, e *Ending, how How, code int, reason string) {
	t.Helper()
	if e.How != how || e.ExitCode != code || !strings.Contains(e.Reason, reason) || reason == "" && e.Reason != "" {
		t.Errorf("got how %d, code %d, reason %q, output %.200q; want %d, %d, %q", e.How, e.ExitCode, e.Reason, e.Output, how, code, reason)
	}
}

func wantText(t testing.TB, got []byte, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("got %.300q (%d bytes), want %.300q (%d bytes)", got, len(got), want, len(want))
	}
}
