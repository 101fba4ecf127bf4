package zkreg_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"ejd/internal/zktest"
	"ejd/pkg/registry"
	rt "ejd/pkg/registry/registrytest"
	"ejd/pkg/zkreg"
)

// shared serves the tests that do no harm to a server, each in its own namespace.
var shared *zktest.Server

func TestMain(m *testing.M) {
	var err error
	if shared, err = zktest.Launch(zktest.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	m.Run()
}

// options gives a new namespace, and sessions that outlast any load on the machine.
func options(servers ...string) zkreg.Options {
	return zkreg.Options{Servers: servers, Namespace: registry.NewSessionID(), SessionTimeout: time.Minute, Password: "right"}
}

// via gives the same namespace through other servers.
func via(o zkreg.Options, servers ...string) zkreg.Options {
	o.Servers = servers
	return o
}

func open(tb testing.TB, o zkreg.Options) *rt.Client {
	tb.Helper()
	return rt.Open(tb, zkreg.New(o))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantOpenError(t *testing.T, o zkreg.Options, want ...string) {
	t.Helper()
	_, err := zkreg.New(o).Open(t.Context(), func(registry.Event) {})
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, text)
		}
	}
}

func TestConformance(t *testing.T) {
	rt.Run(t, func(*testing.T) registry.Registry {
		o := options(shared.Addr)
		o.Namespace += "/" + strings.Repeat("n", 84) // the longest
		return zkreg.New(o)
	})
}

func TestTimeoutIsTheOneThatTheServerGranted(t *testing.T) {
	o := options(shared.Addr)
	for asked, want := range map[time.Duration]time.Duration{time.Hour: zktest.MaxSessionTimeout, 20 * time.Second: 20 * time.Second} {
		o.SessionTimeout = asked
		if c := open(t, o); c.Timeout() != want || c.LocalAddr().String() != "127.0.0.1" {
			t.Errorf("asked for %v and got %v, from %v", asked, c.Timeout(), c.LocalAddr())
		}
	}
}

func TestOnlyThePasswordOpensANamespace(t *testing.T) {
	o := options(shared.Addr)
	owner := open(t, o)
	var strangers []*rt.Client
	for _, o.Password = range []string{"wrong", ""} {
		strangers = append(strangers, open(t, o))
		strangers[len(strangers)-1].WantReadError("/", registry.ErrNoNode)
	}
	sequential := registry.Op{Kind: registry.Create, Path: "/jobs/n", Ephemeral: true, Sequential: true}
	for _, created := range owner.Must(rt.Create("/", ""), rt.Create("/jobs", ""), rt.Ephemeral("/live"), sequential) {
		for _, stranger := range strangers {
			stranger.WantReadError(created.Path, registry.ErrDenied)
			stranger.WantRefusal(0, registry.ErrDenied, rt.Set(created.Path, "", 0))
			stranger.WantRefusal(0, registry.ErrDenied, rt.Check(created.Path, 0))
			stranger.WantRefusal(0, registry.ErrDenied, rt.Create("/jobs/mine", ""))
			stranger.WantRefusal(0, registry.ErrDenied, rt.Delete("/live", 0))
			stranger.WantRefusal(0, registry.ErrExists, rt.Create("/", ""))
		}
		acl, _, err := rawClient(t, "right").GetACL(strings.TrimSuffix("/"+o.Namespace+created.Path, "/"))
		if err != nil || !slices.Equal(acl, zk.DigestACL(zk.PermAll, "ejd", "right")) {
			t.Errorf("the ACL of %s is %v, %v", created.Path, acl, err)
		}
	}
}

func rawClient(t *testing.T, password string) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{shared.Addr}, time.Minute, zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	must(t, conn.AddAuth("digest", []byte("ejd:"+password)))
	return conn
}

func TestClustersCanShareTheParentOfTheirNamespaces(t *testing.T) {
	o := options(shared.Addr)
	parent := "/" + o.Namespace + "/团队/"
	for _, name := range []string{"red", "blue"} {
		o.Namespace, o.Password = parent+name, name
		c := open(t, o)
		c.Must(rt.Create("/", name))
		c.WantNode("/", name, 0)
	}
	o.Namespace = parent
	open(t, o).WantRefusal(0, registry.ErrDenied, rt.Delete("/red", 0))
	o.Namespace = parent + "red/deeper/still"
	open(t, o).WantRefusal(0, registry.ErrDenied, rt.Create("/", ""))
}

func TestBadNamespacesAreRefused(t *testing.T) {
	o := options(shared.Addr)
	for _, o.Namespace = range []string{"", "/", strings.Repeat("n", 100)} {
		wantOpenError(t, o, "zookeeper.namespace")
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestRepeatedWatchesTakeNoMemory(t *testing.T) {
	c := open(t, options(shared.Addr))
	c.Must(rt.Create("/", ""))
	paths := []string{"/", "/missing"}
	c.Watch(registry.Event{Path: paths[0]}, registry.Event{Path: paths[1]})
	reread := func(watch bool) {
		_, err := registry.GetAll(t.Context(), c, slices.Repeat(paths, 5000), watch)
		must(t, err)
	}
	reread(false) // grows the buffers
	before := liveHeap()
	reread(true)
	// A channel for each would take 2 MB.
	if grown := liveHeap() - before; grown > 500_000 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkGetAll reads and watches 30,000 nodes in a new session, as an agent does when it starts.
func BenchmarkGetAll(b *testing.B) {
	o := options(zktest.StartWith(b, zktest.Options{Benchmark: true}).Addr)
	writer := open(b, o)
	writer.Must(rt.Create("/", ""))
	paths := rt.Populate(writer, 30_000)
	var cpu time.Duration
	var heap int64
	for b.Loop() {
		b.StopTimer()
		c := open(b, o)
		heap -= liveHeap()
		cpu -= cpuTime(b)
		b.StartTimer()
		_, err := registry.GetAll(b.Context(), c, paths, true)
		b.StopTimer()
		cpu += cpuTime(b)
		heap += liveHeap()
		must(b, errors.Join(err, c.Close()))
		b.StartTimer()
	}
	b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(heap)/float64(b.N*len(paths)), "B/watch")
}
