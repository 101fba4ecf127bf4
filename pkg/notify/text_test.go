package notify

import (
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%q is in:\n%s", word, text)
		}
	}
}

func failedRun(shards int, output string) Message {
	slot := time.Date(2027, 3, 1, 9, 0, 0, 0, time.FixedZone("", 8*3600))
	m := Message{
		ID: "m1", Event: RunFailed, Time: slot.Add(time.Minute), Sender: "web-1", Job: "reindex", RunID: "r7", ScheduledAt: slot,
		Result: "failed", Total: 2 * shards, Output: output, Command: "ejd logs reindex --run r7 --shard 0",
	}
	for i := range shards {
		m.Shards = append(m.Shards, Shard{Index: i, Agent: "web-2", Result: "failed", ExitCode: new(3)})
	}
	return m
}

func TestTextOfAFailedRun(t *testing.T) {
	m := failedRun(2, "50%\r100%\r\n\x1b[31mdisk\x00 full\x1b[0m \xff\n\n")
	m.Shards[1].Result, m.Shards[1].ExitCode, m.Shards[1].Reason, m.HeldBack = "lost", nil, "its agent\nvanished", 12
	expect(t, "text", m.prepared(nil).plainText(), `[ejd] reindex failed on 2 of 4 shards
Slot: 2027-03-01T09:00:00+08:00
Run: r7
shard 0 on web-2: failed, exit code 3
shard 1 on web-2: lost (its agent vanished)
Last lines:
50%
100%
disk full `+"\ufffd"+`
See: ejd logs reindex --run r7 --shard 0
Held back: 12 messages like this one
Time: 2027-03-01T09:01:00+08:00
From: web-1`)
}

func TestSummaries(t *testing.T) {
	for want, m := range map[string]Message{
		"a failed":         {Event: RunFailed, Job: "a", Total: 8, Shards: []Shard{{Index: -1, Step: "before"}}},
		"a timed out":      {Event: RunFailed, Job: "a", Result: "timeout"},
		"a was lost":       {Event: RunFailed, Job: "a", Result: "lost"},
		"a missed 3 slots": {Event: SlotsMissed, Job: "a", Missed: 3},
		"a is still running, and its next slot is due": {Event: Overrun, Job: "a"},
		"no agent can run a":                           {Event: Unrunnable, Job: "a"},
		"agent x has vanished":                         {Event: AgentVanished, Agent: "x"},
		"agent x has restarted after a crash":          {Event: AgentRestarted, Agent: "x"},
		"agent x has lost ZooKeeper":                   {Event: AgentDisconnected, Agent: "x"},
		"agent x is back":                              {Event: Recovered, Agent: "x"},
		"a has recovered":                              {Event: Recovered, Job: "a", Agent: "x"},
	} {
		expect(t, string(m.Event), m.Summary(), "[ejd] "+want)
	}
}

func TestLargeRunIsCutDownAndCounted(t *testing.T) {
	m := failedRun(5000, strings.Repeat("line\n", 1000)+"last").prepared(nil)
	expect(t, "shards, and the rest", []int{len(m.Shards), m.MoreShards}, []int{100, 4900})
	expect(t, "output", m.Output, strings.Repeat("line\n", 19)+"last")
	contains(t, m.plainText(), "failed on 5000 of 10000 shards", "shard 19 on", "\nand 4980 more\n")
}

func TestTextFitsAndKeepsWhatMatters(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		long := func(label string) string {
			piece := rapid.SampledFrom([]string{"x", "@", "错", "\xff", "a\n", "\x1b[1m"}).Draw(t, label)
			return strings.Repeat(piece, rapid.IntRange(0, 5000).Draw(t, label+" count"))
		}
		m := failedRun(rapid.IntRange(1, 200).Draw(t, "shards"), long("output")+" the end")
		m.Reason, m.Sender, m.Shards[0].Reason = long("reason"), long("sender"), long("shard")
		text := m.prepared(nil).text(weComLimit, strings.NewReplacer("@", fullWidthAt))
		if len(text) > weComLimit || !utf8.ValidString(text) {
			t.Fatalf("%d bytes: %q", len(text), text)
		}
		for _, want := range []string{m.Summary(), "shard 0 on web-2: failed, exit code 3", "the end\n", m.Command} {
			if !strings.Contains(text, want) {
				t.Fatalf("no %q in %s", want, text)
			}
		}
	})
}

func TestValidate(t *testing.T) {
	email := func(change func(*Email)) Config {
		e := Email{Server: "mail.example.org:587", From: "ejd <ejd@example.org>", To: []string{"ops@example.org"}, Username: "u", Password: "hunter2"}
		change(&e)
		return Config{Email: &e}
	}
	for want, c := range map[string]Config{
		"<nil>":                          email(func(*Email) {}),
		"set one of":                     {},
		"webhook and slack are set":      {Webhook: "https://a/hunter2", Slack: "https://b"},
		"wecom must be a whole URL":      {WeCom: "example.org/hunter2"},
		"slack must be a whole URL":      {Slack: "https://a b/hunter2"},
		"to dingtalk only":               {Slack: "https://a", Secret: "hunter2"},
		"command is empty":               {Command: []string{" "}},
		"a host and a port":              email(func(e *Email) { e.Server = "u:hunter2@example.org" }),
		"email.from":                     email(func(e *Email) { e.From = "a@example.org\r\nBcc: b@example.org" }),
		"email.to is empty":              email(func(e *Email) { e.To = nil }),
		"is not one address":             email(func(e *Email) { e.To = []string{"a@example.org, b@example.org"} }),
		"set both or neither":            email(func(e *Email) { e.Username = "" }),
		"send the password in the clear": email(func(e *Email) { e.TLS = "none" }),
		"use starttls, implicit or none": email(func(e *Email) { e.TLS = "true" }),
	} {
		got := fmt.Sprint(c.Validate())
		contains(t, got, want)
		lacks(t, got, "hunter2")
	}
}
