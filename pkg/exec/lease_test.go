package exec

import (
	"testing"
	"time"
)

func TestNothingStartsWithoutALease(t *testing.T) {
	t.Parallel()
	r, _ := openUnleased(t, options(t))
	wantEnding(t, r.run(r.shell(1, "touch ran")), NeverStarted, 0, "lease")

	r.Lease(Now().Add(30 * time.Millisecond))
	late := r.shell(2, "touch ran")
	late.NotBefore, late.Unpausable = Now().Add(40*time.Millisecond), true
	wantEnding(t, r.run(late), NeverStarted, 0, "lease")

	// A new lease does not revive what waited under the old one.
	r.Lease(Now().Add(time.Hour))
	late.ID, late.NotBefore = 3, Now().Add(time.Minute)
	r.start(late)
	r.Lease(0)
	r.Lease(Now().Add(time.Hour))
	wantEnding(t, r.ending(3), NeverStarted, 0, "lease")
	if size(r.dir+"/ran") != -1 {
		t.Error("a command ran")
	}
}

func TestLapsePausesUntilResume(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r, free := open(t, o), t.TempDir()
		clock := shell(2, free, "while :; do echo >>beats; sleep 0.02; done")
		clock.Unpausable = true
		r.start(r.shell(1, slippery+traceless+"wait"), clock)
		pids := awaitPIDs(t, r.dir, slipperyCount+1)
		r.await(Started, 2)

		r.Lease(Now().Add(20 * time.Millisecond))
		r.await(Paused, 1)
		awaitStill(t, pids)
		beats := size(r.dir + "/beats")

		r.Resume(1)
		eventually(t, "a second Paused", func() bool { return len(r.seen(Paused, 1)) == 2 })
		r.Lease(Now().Add(time.Hour))
		before := size(free + "/beats")
		eventually(t, "the unpausable command runs on", func() bool { return size(free+"/beats") > before+5 })
		if size(r.dir+"/beats") != beats || len(r.seen(Paused, 2)) > 0 {
			t.Error("the wrong command was paused")
		}

		r.Resume(1)
		for _, pid := range pids {
			eventually(t, "it runs again", func() bool { return !still(pid) && size(r.dir+"/beats") > beats })
		}
	})
}

func TestPausedTreeDiesWithoutResuming(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		r.start(r.shell(1, "trap 'echo >>beats' TERM CONT HUP\n"+slippery+"wait"))
		pids := awaitPIDs(t, r.dir, slipperyCount)
		r.Lease(0)
		awaitStill(t, pids)
		beats := size(r.dir + "/beats")
		r.Stop(1)
		wantEnding(t, r.ending(1), Stopped, 137, "told to stop")
		wantDead(t, pids)
		if size(r.dir+"/beats") != beats {
			t.Error("the tree ran again")
		}
	})
}

func TestMaxPause(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		c := r.shell(1, "exec sleep 600")
		c.MaxPause = 20 * time.Millisecond
		r.start(c)
		r.await(Started, 1)
		r.Lease(0)
		wantEnding(t, r.ending(1), Killed, 137, "pause of 20ms")
	})
}

func TestTimeoutLeavesOutThePause(t *testing.T) {
	t.Parallel()
	r := open(t, options(t))
	c, clock := r.shell(1, "exec sleep 600"), r.shell(2, "exec sleep 600")
	c.Timeout = 2 * time.Second
	clock.Timeout, clock.Unpausable = c.Timeout+100*time.Millisecond, true
	r.start(c, clock)
	r.await(Started, 1)
	r.await(Started, 2)
	r.Lease(0)
	r.ending(2)
	if len(r.seen(Ended, 1)) > 0 && len(r.seen(Paused, 1)) > 0 {
		t.Error("it timed out while it was paused")
	}
	r.Lease(Now().Add(time.Hour))
	r.Resume(1)
	wantEnding(t, r.ending(1), TimedOut, 143, "timed out")
}

func TestLapseInTheMiddleOfABurst(t *testing.T) {
	eachWay(t, func(t *testing.T, o Options) {
		r := open(t, o)
		const n = 400
		var burst []Command
		for i := range ID(n) {
			burst = append(burst, r.shell(i, "echo $$ >>pids; exec sleep 600"))
		}
		r.start(r.shell(n, "exec cat /dev/zero"))
		r.Start(burst)
		awaitPIDs(t, r.dir, 3)
		r.Lease(0)
		for i := range ID(n + 1) {
			eventually(t, "each is paused or refused", func() bool {
				ended := r.seen(Ended, i)
				return len(r.seen(Paused, i)) > 0 || len(ended) > 0 && ended[0].Ending.How == NeverStarted && len(r.seen(Started, i)) == 0
			})
		}
		awaitStill(t, awaitPIDs(t, r.dir, 3))
	})
}
