package daemon

import (
	"bytes"
	"context"
	"log/slog"
	"time"

	"ejd/pkg/history"
	"ejd/pkg/shard"
)

// maxUnlogged bounds the lines that wait, with their times, for a burst of starts to end.
const maxUnlogged = 1024

type datedNotice struct {
	shard.Notice
	at time.Time
}

func (a *Agent) tell(notice shard.Notice) {
	if a.options.OnNotice != nil {
		a.options.OnNotice(notice)
	}
	a.course.unlogged = append(a.course.unlogged, datedNotice{notice, time.Now()})
}

func (a *Agent) flushLog() {
	for _, notice := range a.course.unlogged {
		logNotice(a.log, notice)
	}
	a.course.unlogged = nil
}

func logNotice(log *slog.Logger, notice datedNotice) {
	level, message := slog.LevelInfo, notice.Text
	var attrs []slog.Attr
	switch {
	case notice.Claim != nil:
		attrs = runAttrs(notice.Job, string(notice.Claim.Step), notice.Key.Index(), notice.Run.ID)
	case notice.Run != nil:
		attrs = runAttrs(notice.Job, "", notice.Key.Index(), notice.Run.ID)
	case notice.Job != "":
		attrs = []slog.Attr{slog.String("job", notice.Job)}
	}
	switch notice.Kind {
	case shard.Began:
		message, attrs = "started", append(attrs, slog.Int("attempt", notice.Claim.Number), slog.String("cause", string(notice.Claim.Cause)))
	case shard.Repaired:
		level, message = slog.LevelWarn, "repair: "+message
	case shard.Warning, shard.Overrun:
		level = slog.LevelWarn
	case shard.Info, shard.Elected:
	}
	if log.Enabled(context.Background(), level) {
		record := slog.NewRecord(notice.at, level, message, 0)
		record.AddAttrs(attrs...)
		_ = log.Handler().Handle(context.Background(), record) // as in slog: there is nowhere to report it
	}
}

func logEntry(log *slog.Logger, e *history.Entry) {
	attrs := append(runAttrs(e.Job, e.Step, e.Shard, e.RunID), slog.String("result", e.Result))
	if e.Count > 0 {
		attrs = append(attrs, slog.Int64("slots", e.Count))
	} else {
		attrs = append(attrs, slog.Int("attempt", e.Attempt))
	}
	if e.StartedAt != nil {
		attrs = append(attrs, slog.Duration("took", e.EndedAt.Sub(*e.StartedAt).Round(time.Millisecond)))
	}
	level := slog.LevelInfo
	if e.Result != string(shard.OK) {
		if level = slog.LevelWarn; e.ExitCode != nil {
			attrs = append(attrs, slog.Int("exit_code", *e.ExitCode))
		}
	}
	if e.Reason != "" {
		attrs = append(attrs, slog.String("reason", e.Reason))
	}
	log.LogAttrs(context.Background(), level, "ended", attrs...)
}

func (a *Agent) echo(t *tree, data []byte) {
	if t == nil || t.claim == nil {
		return
	}
	a.flushLog() // its start comes first
	for line := range bytes.Lines(data) {
		attrs := runAttrs(t.job, string(t.claim.Step), t.key.Index(), t.claim.ID)
		a.log.LogAttrs(context.Background(), slog.LevelInfo, "output", append(attrs, slog.String("line", string(bytes.TrimRight(line, "\r\n"))))...)
	}
}

// runAttrs names a run, or its step or shard, alike in every line about it.
func runAttrs(job, step string, index int, run string) []slog.Attr {
	attrs := append(make([]slog.Attr, 0, 9), slog.String("job", job))
	if step != "" {
		attrs = append(attrs, slog.String("step", step))
	} else if index >= 0 {
		attrs = append(attrs, slog.Int("shard", index))
	}
	return append(attrs, slog.String("run", run))
}
