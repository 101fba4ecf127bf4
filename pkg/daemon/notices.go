package daemon

import (
	"context"
	"log/slog"
	"time"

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
	attrs := make([]slog.Attr, 0, 5)
	if notice.Job != "" {
		attrs = append(attrs, slog.String("job", notice.Job))
	}
	if notice.Run != nil {
		attrs = append(attrs, slog.String("shard", string(notice.Key)), slog.String("run", notice.Run.ID))
	}
	switch notice.Kind {
	case shard.Began:
		message, attrs = "started", append(attrs, slog.String("cause", notice.Text))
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
