package notify

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"ejd/pkg/display"
)

// The most that a message carries.
const (
	maxShards      = 100
	maxField       = 800 // bytes of a reason, or of a name
	maxOutputBytes = 4096
	maxOutputLines = 20
	// maxShardLines is how many of the shards the text spells out.
	maxShardLines = 20
)

const ellipsis = "…"

// prepared gives the message as it is stored and sent: complete, bounded,
// printable, and with none of the secrets, which a job may well have printed.
func (m Message) prepared(secrets []string) Message {
	m.ID = cmp.Or(m.ID, rand.Text())
	if m.Time.IsZero() {
		m.Time = time.Now().Truncate(time.Second)
	}
	kept := min(len(m.Shards), maxShards)
	m.Shards, m.MoreShards = slices.Clone(m.Shards[:kept]), m.MoreShards+len(m.Shards)-kept
	fields := []*string{&m.Sender, &m.Agent, &m.Job, &m.RunID, &m.Reason, &m.Command}
	for i := range m.Shards {
		fields = append(fields, &m.Shards[i].Agent, &m.Shards[i].Reason)
	}
	for _, field := range fields {
		*field = oneLine(redact(*field, secrets))
	}
	// Colours and titles. Compiled here, since most starts of ejd send no message.
	escapes := regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]|\x1b\\][^\a\x1b\n]*(\a|\x1b\\\\)")
	output := redact(escapes.ReplaceAllString(m.Output, ""), secrets)
	output = printable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(output))
	lines := strings.Split(strings.TrimRight(output, "\n"), "\n")
	m.Output = tail(strings.Join(lines[max(len(lines)-maxOutputLines, 0):], "\n"), maxOutputBytes)
	return m
}

// printable drops control characters but for newline and tab, and mends invalid UTF-8.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func oneLine(text string) string {
	return head(printable(strings.Join(strings.Fields(text), " ")), maxField)
}

// head keeps at most limit bytes from the start of valid UTF-8.
func head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// tail keeps at most limit bytes from the end of valid UTF-8.
func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return ellipsis + strings.ToValidUTF8(text[len(text)-limit+len(ellipsis):], "")
}

// Summary is the message's first line, and the subject of its mail.
func (m Message) Summary() string { return "[ejd] " + m.news() }

func (m Message) news() string {
	switch m.Event {
	case RunFailed:
		verb := cmp.Or(map[string]string{"timeout": "timed out", "lost": "was lost"}[m.Result], "failed")
		if m.Total > 1 && len(m.Shards) > 0 && !slices.ContainsFunc(m.Shards, func(s Shard) bool { return s.Step != "" }) {
			return fmt.Sprintf("%s %s on %d of %d shards", m.Job, verb, len(m.Shards)+m.MoreShards, m.Total)
		}
		return m.Job + " " + verb
	case SlotsMissed:
		return m.Job + " missed " + display.Count(int(max(m.Missed, 1)), "slot")
	case Overrun:
		return m.Job + " is still running, and its next slot is due"
	case Unrunnable:
		return "no agent can run " + m.Job
	case AgentVanished:
		return "agent " + m.Agent + " has vanished"
	case AgentRestarted:
		return "agent " + m.Agent + " has restarted after a crash"
	case AgentDisconnected:
		return "agent " + m.Agent + " has lost ZooKeeper"
	case Recovered:
		if m.Job == "" {
			return "agent " + m.Agent + " is back"
		}
		return m.Job + " has recovered"
	case Test:
		return "this is a test"
	default:
		return string(m.Event)
	}
}

func (s Shard) line() string {
	line := cmp.Or(s.Step, fmt.Sprintf("shard %d", s.Index))
	if s.Agent != "" {
		line += " on " + s.Agent
	}
	line += ": " + cmp.Or(s.Result, "running")
	if s.ExitCode != nil {
		line += fmt.Sprintf(", exit code %d", *s.ExitCode)
	}
	if s.Reason != "" {
		line += " (" + s.Reason + ")"
	}
	return line
}

// labelled gives a line for each pair of a label and a value that is set.
func labelled(pairs ...string) (lines string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			lines += "\n" + pair[0] + ": " + pair[1]
		}
	}
	return lines
}

// plainLimit bounds the text where no service does.
const plainLimit = 16 << 10

// text words a prepared message in at most limit bytes, counted after escape
// has disarmed what a service would act on. Shards and output make way first,
// so that the command that shows the rest is always there.
func (m Message) text(limit int, escape *strings.Replacer) string {
	var slot, heldBack string
	if !m.ScheduledAt.IsZero() {
		slot = m.ScheduledAt.Format(time.RFC3339)
	}
	if m.HeldBack > 0 {
		heldBack = display.Count(m.HeldBack, "message") + " like this one"
	}
	top := head(escape.Replace(m.Summary()+labelled("Slot", slot, "Run", m.RunID, "Reason", m.Reason)), limit/3)
	bottom := labelled("See", m.Command, "Held back", heldBack, "Time", m.Time.Format(time.RFC3339), "From", m.Sender)
	bottom = head(escape.Replace(bottom), limit/2)

	const outputLabel, reserve = "\nLast lines:\n", 64 // the reserve covers that label, and the count of other shards
	output := escape.Replace(m.Output)
	room := limit - len(top) - len(bottom) - reserve
	var shards string
	shown := 0
	for _, s := range m.Shards[:min(len(m.Shards), maxShardLines)] {
		line := "\n" + head(escape.Replace(s.line()), room/2-1)
		if len(shards)+len(line) > room-min(len(output), room/2) {
			break
		}
		shards, shown = shards+line, shown+1
	}
	if output != "" {
		output = outputLabel + tail(output, room-len(shards))
	}
	if others := len(m.Shards) + m.MoreShards - shown; others > 0 {
		shards += fmt.Sprintf("\nand %d more", others)
	}
	return top + shards + output + bottom
}

func (m Message) plainText() string { return m.text(plainLimit, strings.NewReplacer()) }
