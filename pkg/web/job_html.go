package web

import (
	"cmp"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func (p *jobPage) html() g.Node {
	// The remarks go under the grid or, for want of one, on the card that says that nothing has run.
	remarks := g.Group{g.Map(p.Reasons, reason.html), absences(p.Absent)}
	run := p.neverRun(g.If(p.Grid == nil, remarks))
	if p.Run != nil || p.NoRun != "" {
		run = p.runCard()
	}
	return g.Group{
		h.Div(h.Class("heading"), p.title(), p.orders()),
		p.Trouble.html(),
		h.Dl(h.ID("facts"), h.Class("card facts"),
			fact("Schedule", schedule(p.JobStatus), small(p.Timezone)),
			fact("Next run", p.nextRun()),
			fact("Last result", p.lastResult()),
			fact("Shards", g.Text(p.shardCount()), small(p.placement())),
		),
		p.Grid.html(remarks),
		run,
		p.Graph.html(),
	}
}

func (p *jobPage) title() g.Node {
	return h.Div(h.Class("title"),
		h.Div(h.Class("line"),
			h.H1(g.Text(p.Name)),
			stateBadge(p.Mark),
			g.If(p.Disabled && p.Mark != "disabled", stateBadge("disabled")),
		),
		g.If(p.Description != "", h.P(h.ID("description"), g.Text(display.Clean(p.Description)))),
	)
}

func (p *jobPage) orders() g.Node {
	return h.Div(h.Class("actions"),
		p.triggerButton(),
		orderButton("Retry", orderURL("jobs", p.Name, "retry"), h.ID("retry"),
			confirmed("Retry "+p.Name+"?", "The shards of the latest run that did not end ok run again."),
			g.If(!p.CanRetry, pointless("Nothing of the latest run has failed")),
		),
		p.switchButton(),
		orderButton("Stop", orderURL("jobs", p.Name, "stop"), h.ID("stop"), h.Class("danger"),
			confirmed("Stop "+p.Name+"?", "What is running now is ended. The schedule goes on."),
			g.If(!p.CanStop, pointless("Nothing is running")),
		),
	)
}

// pointless turns off a button whose order would do nothing.
func pointless(why string) g.Node { return g.Group{h.Aria("disabled", "true"), h.Title(why)} }

func (p *jobPage) triggerButton() g.Node {
	shards, effect := p.Total, "It runs once, now. Its schedule goes on as before."
	if p.EveryHost {
		shards = 1
	}
	if p.Disabled {
		effect = "The job is disabled. This runs it once all the same."
	}
	return orderButton("Trigger", orderURL("jobs", p.Name, "trigger"), h.ID("trigger"), h.Class("primary"),
		confirmed("Trigger "+p.Name+"?", effect),
		h.Data("shards", strconv.Itoa(shards)),
		g.If(p.Disabled, h.Data("body", `{"force":true}`)),
	)
}

func (p *jobPage) switchButton() g.Node {
	if p.Disabled {
		return orderButton("Enable", orderURL("jobs", p.Name, "enable"), h.ID("switch"))
	}
	return orderButton("Disable", orderURL("jobs", p.Name, "disable"), h.ID("switch"),
		confirmed("Disable "+p.Name+"?", "No new run starts, and what is running finishes. Slots that pass meanwhile are not made up."),
	)
}

func fact(name string, value ...g.Node) g.Node { return h.Div(h.Dt(g.Text(name)), h.Dd(value...)) }

func (p *jobPage) nextRun() g.Node {
	if p.Next == nil {
		return g.Text("–")
	}
	return g.Group{g.Text(display.Relative(*p.Next, p.Now)), small(stamp(*p.Next))}
}

func (p *jobPage) lastResult() g.Node {
	if p.Last == nil {
		return g.Text("–")
	}
	return g.Group{
		h.A(h.Href(runURL(p.Name, p.Last.RunID)), g.Textf("%s, %s", p.Last.Result, display.Relative(p.Last.EndedAt, p.Now))),
		small(cmp.Or(display.Clean(p.Last.Reason), "on "+p.Last.Agent)),
	}
}

func (p *jobPage) shardCount() string {
	switch {
	case p.Running > 0:
		return comma(p.Running) + " of " + comma(p.Total) + " running"
	case p.EveryHost:
		return "one on every host"
	}
	return comma(p.Total)
}

func (p *jobPage) placement() string {
	words := "unassigned"
	if len(p.Owners) > 0 {
		words = "on " + display.List(p.Owners)
	}
	if len(p.DisabledOn) > 0 {
		words += "; disabled on " + display.List(p.DisabledOn)
	}
	return words
}

func (r reason) html() g.Node {
	return h.P(h.Class("foot reason"), icon(string(r.State)), h.Span(bold(r.Who), g.Text(": "), message(r.Why)))
}

func (p *jobPage) neverRun(remarks g.Node) g.Node {
	advice := "Trigger it to see its shards, their timeline and their output here."
	if p.Next != nil {
		advice = "The first is due " + display.Relative(*p.Next, p.Now) + ". To see it work now, trigger it."
	}
	return h.Section(h.ID("never"), h.Class("card"),
		h.Div(h.Class("empty"), h.H3(g.Text("No runs yet")), h.P(g.Text(advice))),
		remarks,
	)
}

func (p *jobPage) runCard() g.Node {
	title := "Latest run"
	if p.Latest != "" {
		title = "Run"
	}
	summary, body := g.Node(nil), vacancy(p.NoRun)
	if p.Run != nil {
		summary, body = p.Run.summary(), p.Run.html()
	}
	return h.Section(h.ID("run"), h.Class("card"),
		h.Header(
			h.H2(g.Text(title)),
			summary,
			g.If(p.Latest != "", h.A(h.ID("follow"), h.Href(p.Latest), g.Text("Follow the latest"))),
		),
		body,
	)
}
