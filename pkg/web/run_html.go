package web

import (
	"fmt"

	g "maragu.dev/gomponents"
	c "maragu.dev/gomponents/components"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func (v *runView) summary() g.Node {
	return g.Group{
		stateBadge(v.Mark),
		h.Span(h.Class("about"),
			g.Text(stamp(v.ScheduledAt)+" · "),
			g.If(v.Total > 1, g.Text(v.Counts+" · ")),
			h.Code(h.Class("bare"), g.Text(v.ID)),
		),
	}
}

func (v *runView) html() g.Node {
	started := v.Attempt != nil
	attempts := vacancy("Nothing has started here.")
	if started {
		attempts = g.Group{v.Timeline.html(), v.Attempt.html()}
	}
	return g.Group{
		h.Div(c.Classes{"split": true, "long": started && v.Total > 3}, attempts),
		g.If(v.Why != "", footnote("waiting", message(v.Why))),
	}
}

func (a *attemptView) html() g.Node {
	title := "Output of " + a.Label
	return h.Div(h.ID("attempt"),
		h.Div(h.Class("caption"),
			h.H3(g.Text(title)),
			h.Span(h.Class("about"),
				g.If(a.Attempt > 0, g.Textf("attempt %d on %s", a.Attempt, a.Agent)),
				g.If(a.Size != "", g.Text(" · "+a.Size)),
			),
			a.action(),
		),
		// output.js fills this.
		g.If(a.Output != "", h.Pre(h.ID("output"), h.TabIndex("0"), h.Role("region"), h.Aria("label", title),
			g.Attr("data-own"), h.Data("output", a.Output), h.Data("live", a.Live), h.Data("page", a.URL),
		)),
		h.P(h.Class("ending"), icon(a.Mark), h.Span(
			g.Text(a.ending()),
			g.If(a.Reason != "" || a.ExitCode != nil, g.Group{g.Text(": "), message(outcome(a.Entry))}),
		)),
	)
}

func (a *attemptView) action() g.Node {
	switch {
	case a.Stoppable:
		return orderButton("Stop shard", orderURL("jobs", a.Job, "stop"), h.ID("stop-shard"), h.Class("danger"),
			confirmed("Stop "+a.Label+" of "+a.Job+"?", "It is ended now. The other shards and the schedule go on."),
			h.Data("body", fmt.Sprintf(`{"shard":%d}`, a.Shard)),
		)
	case a.Size != "" && a.Live == "":
		return h.A(h.ID("raw"), h.Href(a.Output), g.Text("Raw"))
	}
	return nil
}

func (a *attemptView) ending() string {
	switch {
	case a.Result == "":
		return "Running for " + display.Span(a.Took)
	case a.Count > 1:
		return fmt.Sprintf("%d slots were missed, from %s", a.Count, stamp(a.FirstAt))
	case a.Took > 0:
		return a.Result + " after " + display.Span(a.Took)
	}
	return a.Result
}
