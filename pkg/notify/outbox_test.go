package notify

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func openOutbox(t *testing.T, o Options) *Outbox {
	t.Helper()
	b, err := Open(o)
	must(t, err)
	return b
}

func run(t *testing.T, b *Outbox) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { b.Run(ctx) })
	t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func send(t *testing.T, b *Outbox, name string, jobs ...string) {
	t.Helper()
	for _, job := range jobs {
		must(t, b.Send([]string{name}, Message{Event: RunFailed, Job: job}))
	}
}

func problems(b *Outbox) string { return strings.Join(b.Problems(), "\n") }

func stored(t *testing.T, b *Outbox) int {
	t.Helper()
	numbers, err := b.spool.list()
	must(t, err)
	return len(numbers)
}

func TestMessageOutlivesAnOutageAndARestart(t *testing.T) {
	var log bytes.Buffer
	down, attempts := endpoint(t, http.StatusServiceUnavailable, "no route to URL")
	o := Options{Dir: t.TempDir(), Agent: "web-1", Notifiers: map[string]Config{"ops": {Webhook: down}}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	b := openOutbox(t, o)
	stop := run(t, b)
	must(t, b.Send([]string{"ops"}, Message{Event: RunFailed, Job: "a", Output: "posting to " + down}))
	first := decode[Message](t, (<-attempts).body)
	for problems(b) == "" {
		time.Sleep(time.Millisecond)
	}
	stop() // and no Close, as after kill -9
	contains(t, problems(b), "notifier ops fails, with 1 message waiting: it answered 503")
	file, err := os.ReadFile(b.spool.file(1))
	must(t, err)
	lacks(t, problems(b)+log.String()+string(file), "s3cr3t", "127.0.0.1")

	up, arrivals := endpoint(t, http.StatusOK, "")
	o.Notifiers["ops"] = Config{Webhook: up}
	run(t, openOutbox(t, o))
	expect(t, "the same message", decode[Message](t, (<-arrivals).body), first)
	expect(t, "sender", first.Sender, "web-1")
}

// rehearsal is an outbox on a fake clock, whose notifiers answer as told.
type rehearsal struct {
	*Outbox
	mu    sync.Mutex
	tries []string // job@time
}

func rehearse(t *testing.T, dir string, answer func(context.Context, Config, Message) *failure) *rehearsal {
	r := &rehearsal{Outbox: openOutbox(t, Options{Dir: dir, Notifiers: map[string]Config{
		"hook": {Webhook: "http://hook"}, "slack": {Slack: "http://slack"}, "wecom": {WeCom: "http://wecom"},
	}})}
	start := time.Now()
	r.attempt = func(ctx context.Context, c Config, m Message) *failure {
		r.mu.Lock()
		r.tries = append(r.tries, m.Job+"@"+time.Since(start).String())
		r.mu.Unlock()
		return answer(ctx, c, m)
	}
	run(t, r.Outbox)
	return r
}

// after lets time pass, and gives the attempts made meanwhile.
func (r *rehearsal) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	tries := strings.Join(r.tries, " ")
	r.tries = nil
	return tries
}

func accept(context.Context, Config, Message) *failure { return nil }

func TestRetriesBackOffAndKeepTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mended := time.Now().Add(3 * time.Minute)
		r := rehearse(t, t.TempDir(), func(context.Context, Config, Message) *failure {
			if time.Now().Before(mended) {
				return &failure{reason: "down"}
			}
			return nil
		})
		send(t, r.Outbox, "hook", "a", "b")
		expect(t, "while down", r.after(3*time.Minute), "a@0s a@1s a@3s a@7s a@15s a@31s a@1m3s a@2m3s")
		contains(t, problems(r.Outbox), "with 2 messages waiting: down")
		expect(t, "once up", r.after(time.Minute), "a@3m3s b@3m3s")
		expect(t, "problems", problems(r.Outbox), "")
		expect(t, "files", stored(t, r.Outbox), 0)
	})
}

func TestRateLimitsAreKept(t *testing.T) {
	for name, want := range map[string]string{"slack": "a@0s b@1s c@2s", "wecom": "a@0s b@3.1s c@6.2s"} {
		synctest.Test(t, func(t *testing.T) {
			r := rehearse(t, t.TempDir(), accept)
			for _, job := range []string{"a", "b", "c"} {
				send(t, r.Outbox, name, job)
				synctest.Wait()
			}
			expect(t, name, r.after(time.Minute), want)
		})
	}
}

func TestRetryAfterIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rehearse(t, t.TempDir(), func(context.Context, Config, Message) *failure { return &failure{retryAfter: 5 * time.Minute} })
		send(t, r.Outbox, "slack", "a")
		expect(t, "asked to wait", r.after(6*time.Minute), "a@0s a@5m0s")
	})
}

func TestWhatWaitsForARemovedNotifierIsDropped(t *testing.T) {
	dir := t.TempDir()
	hook := Config{Webhook: "http://hook"}
	b := openOutbox(t, Options{Dir: dir, Notifiers: map[string]Config{"kept": hook, "removed": hook}})
	send(t, b, "kept", "a")
	send(t, b, "removed", "b", "c")
	expect(t, "files", stored(t, openOutbox(t, Options{Dir: dir, Notifiers: map[string]Config{"kept": hook}})), 1)
}

func TestSlowNotifierHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rehearse(t, t.TempDir(), func(ctx context.Context, c Config, _ Message) *failure {
			if c.Slack != "" {
				<-ctx.Done()
			}
			return nil
		})
		send(t, r.Outbox, "slack", "slow")
		synctest.Wait()
		send(t, r.Outbox, "hook", "a", "b")
		expect(t, "tries", r.after(0), "slow@0s a@0s b@0s")
	})
}

func TestRefusedMessageMakesWayAndIsAProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rehearse(t, t.TempDir(), func(_ context.Context, _ Config, m Message) *failure {
			if m.Job == "bad" {
				return &failure{reason: "it answered 400", refused: true}
			}
			return nil
		})
		send(t, r.Outbox, "hook", "bad", "good")
		expect(t, "tries", r.after(time.Minute), "bad@0s bad@1s bad@3s good@7s")
		expect(t, "problems", problems(r.Outbox), "notifier hook dropped 1 message, the last because it answered 400")
		r.after(dropShown)
		expect(t, "problems, later", problems(r.Outbox), "")
	})
}

func TestOutboxIsBoundedInCountAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rehearse(t, t.TempDir(), func(context.Context, Config, Message) *failure { return &failure{retryAfter: 999 * time.Hour} })
		for i := range maxWaiting + 5 {
			send(t, r.Outbox, "hook", strconv.Itoa(i))
		}
		r.after(0)
		contains(t, problems(r.Outbox), "dropped 5 messages", "1000 messages waiting")
		expect(t, "files", stored(t, r.Outbox), maxWaiting)
		expect(t, "the oldest that is left", r.after(time.Hour), "5@1h0m0s")
		r.after(maxAge)
		expect(t, "problems", problems(r.Outbox), "notifier hook dropped 1000 messages, the last because it had waited for 72 hours")
		expect(t, "files, later", stored(t, r.Outbox), 0)
	})
}

func TestMessageThatCannotBeStoredIsStillDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rehearse(t, t.TempDir(), accept)
		must(t, os.WriteFile(string(r.spool), nil, 0o600)) // in the folder's place
		contains(t, fmt.Sprint(r.Send([]string{"hook", "nobody", "hook"}, Message{Job: "a"})), `no notifier is named "nobody"`)
		expect(t, "tries", r.after(time.Second), "a@0s")
	})
}

func TestUnreadableFilesAreSaidAndLeft(t *testing.T) {
	for content, want := range map[string]string{`{"format":2,"message":[]}`: "a newer ejd wrote it", "\x00\x00": "damaged"} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			file := spool(filepath.Join(dir, "outbox")).file(1)
			must(t, os.Mkdir(filepath.Dir(file), 0o700))
			must(t, os.WriteFile(file, []byte(content), 0o600))
			r := rehearse(t, dir, accept)
			send(t, r.Outbox, "hook", "a")
			expect(t, "tries", r.after(0), "a@0s")
			contains(t, problems(r.Outbox), file, want)
			must(t, os.Remove(file))
			expect(t, "problems", problems(r.Outbox), "")
		})
	}
}

func TestNoNotifierNoFile(t *testing.T) {
	dir := t.TempDir()
	b := openOutbox(t, Options{Dir: dir})
	must(t, b.Send(nil, Message{Event: Test}))
	run(t, b)()
	must(t, b.Close())
	files, err := os.ReadDir(dir)
	must(t, err)
	expect(t, "files", len(files), 0)
}
