package zkreg_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/internal/zktest"
	"ejd/pkg/registry"
	rt "ejd/pkg/registry/registrytest"
)

// reconnected is the event that follows a new connection.
var reconnected = registry.Event{}

// behindProxy gives a session through a proxy, and a direct one that has made the root.
func behindProxy(t *testing.T, timeout time.Duration) (proxy *zktest.Proxy, c, direct *rt.Client) {
	o := options(shared.Addr)
	direct = open(t, o)
	direct.Must(rt.Create("/", ""))
	proxy = zktest.NewProxy(t, shared.Addr)
	o.SessionTimeout = timeout
	c = open(t, via(o, proxy.Addr))
	c.Must(rt.Ephemeral("/live"))
	return proxy, c, direct
}

func wantUnanswered(t *testing.T, err error) {
	t.Helper()
	if _, refused := errors.AsType[*registry.OpError](err); refused || !errors.Is(err, registry.ErrUnanswered) {
		t.Fatalf("got %v, want no answer", err)
	}
}

func briefly(t *testing.T, c *rt.Client, ops ...registry.Op) error {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := c.Commit(ctx, ops)
	return err
}

func awaitLife(t *testing.T, c *rt.Client) {
	t.Helper()
	rt.Eventually(t, "a heartbeat", func() bool { return c.Try(rt.Check("/live", 0)) == nil })
}

func TestReconnectionKeepsSessionPasswordAndWatches(t *testing.T) {
	proxy, c, direct := behindProxy(t, time.Minute)
	direct.Must(rt.Create("/meanwhile", ""), rt.Create("/later", ""))
	meanwhile, later, missing := registry.Event{Path: "/meanwhile"}, registry.Event{Path: "/later"}, registry.Event{Path: "/missing", Children: true}
	c.Watch(meanwhile, later, missing)
	proxy.Cut()
	direct.Must(rt.Set("/meanwhile", "", 0))
	proxy.Heal()
	c.Await(reconnected)
	c.Await(meanwhile)
	c.Watch(later)
	direct.Must(rt.Set("/later", "", 0), rt.Create("/missing", ""))
	c.Await(later)
	c.Await(missing)
	c.Must(rt.Check("/live", 0))
}

func TestAnUnansweredCommitMayHaveHappened(t *testing.T) {
	proxy, c, direct := behindProxy(t, time.Minute)
	direct.Watch(registry.Event{Path: "/claim"})
	proxy.DropReplies()
	outcome := make(chan error, 1)
	go func() { outcome <- c.Try(rt.Create("/claim", "")) }()
	direct.Await(registry.Event{Path: "/claim"})
	proxy.Cut()
	wantUnanswered(t, <-outcome)
	proxy.Heal()
	c.WantRefusal(0, registry.ErrExists, rt.Create("/claim", ""))
}

func TestAnUnansweredCommitMayStillHappen(t *testing.T) {
	proxy, c, direct := behindProxy(t, time.Minute)
	proxy.Stall()
	wantUnanswered(t, briefly(t, c, rt.Create("/claim", "")))
	direct.WantReadError("/claim", registry.ErrNoNode)
	proxy.Heal()
	direct.Await(registry.Event{Path: "/claim"})
}

func TestACommitGivenUpWhileDisconnectedIsNeverSent(t *testing.T) {
	proxy, c, _ := behindProxy(t, time.Minute)
	proxy.Cut()
	rt.Eventually(t, "the loss to be noticed", func() bool {
		return errors.Is(briefly(t, c, rt.Check("/", 0)), context.DeadlineExceeded)
	})
	wantUnanswered(t, briefly(t, c, rt.Create("/stale", "")))
	proxy.Heal()
	c.Must(rt.Check("/live", 0))
	c.WantChildren("/", "live")
}

func TestASilentServerIsNotTakenForAMissingNode(t *testing.T) {
	proxy, c, _ := behindProxy(t, time.Minute)
	proxy.Delay(time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := registry.GetAll(ctx, c, []string{"/missing"}, true)
	wantUnanswered(t, err)
	must(t, c.Close())
}

func TestCallsAreBoundedAndExpiryIsFinal(t *testing.T) {
	t.Parallel()
	proxy, c, direct := behindProxy(t, 4*time.Second)
	direct.Watch(registry.Event{Path: "/live"})
	proxy.Stall()
	wantUnanswered(t, c.Try(rt.Check("/live", 0))) // until the connection is given up
	wantUnanswered(t, c.Try(rt.Check("/live", 0))) // in a handshake that hangs
	direct.Await(registry.Event{Path: "/live"})

	proxy.Heal()
	rt.Eventually(t, "the end of the session", c.Ended)
	if err := c.Try(rt.Ephemeral("/live")); !errors.Is(err, registry.ErrEnded) {
		t.Errorf("got %v", err)
	}
	direct.WantChildren("/")
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	for _, fault := range []func(*zktest.Proxy){(*zktest.Proxy).Heal, (*zktest.Proxy).Cut, (*zktest.Proxy).Stall} {
		proxy, c, direct := behindProxy(t, time.Minute)
		fault(proxy)
		_ = briefly(t, c, rt.Check("/", 0))
		must(t, errors.Join(c.Close(), direct.Close()))
	}
	stacks := make([]byte, 1<<20)
	rt.Eventually(t, "the goroutines to end", func() bool {
		all := string(stacks[:runtime.Stack(stacks, true)])
		return !strings.Contains(all, "ejd/pkg/zkreg.") && !strings.Contains(all, "go-zookeeper")
	})
}

func TestASessionOutlivesARestartButNotAWipe(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t)
	o := options(server.Addr)
	c := open(t, o)
	c.Must(rt.Create("/", ""), rt.Ephemeral("/live"))
	must(t, server.Restart())
	c.Await(reconnected)
	awaitLife(t, c)

	must(t, server.Wipe())
	rt.Eventually(t, "the end of the session", c.Ended)
	open(t, o).Must(rt.Create("/", ""))
}

func TestEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := zktest.StartEnsemble(t, 3)
	leader, err := ensemble.Leader()
	must(t, err)
	followers := slices.DeleteFunc(slices.Clone(ensemble.Servers), func(s *zktest.Server) bool { return s == leader })

	t.Run("a server cut off from the quorum answers reads but no commit", func(t *testing.T) {
		door := zktest.NewProxy(t, followers[1].Addr)
		door.Cut()
		c := open(t, options(followers[0].Addr, door.Addr))
		c.Must(rt.Create("/", ""), rt.Ephemeral("/live"))
		ensemble.Isolate(followers[0])
		defer ensemble.Heal()
		c.WantNode("/live", "", 0)
		wantUnanswered(t, briefly(t, c, rt.Check("/live", 0)))
		door.Heal()
		c.Await(reconnected)
		awaitLife(t, c)
	})
	must(t, followers[0].WaitServing())

	t.Run("sessions and watches outlive the leader", func(t *testing.T) {
		o := options(ensemble.Addrs()...)
		a, b := open(t, o), open(t, o)
		a.Must(rt.Create("/", ""), rt.Ephemeral("/live"))
		awaitLife(t, b)
		b.Watch(registry.Event{Path: "/live"})
		leader, err := ensemble.Leader()
		must(t, err)
		leader.Kill()
		a.Await(reconnected)
		awaitLife(t, a)
		must(t, a.Close())
		b.Await(registry.Event{Path: "/live"})
	})
}
