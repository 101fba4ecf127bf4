package web

import (
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func (o *overview) html() g.Node {
	return g.Group{
		heading("Overview", g.If(!o.Trouble.grave(), h.Span(h.ID("verdict"), h.Class("badge ok"), g.Text("No problems in the cluster")))),
		o.Trouble.html(),
		o.figures(),
		h.Div(h.ID("columns"), h.Class("columns"),
			o.List.html(),
			h.Div(h.Class("stack"), o.agentsCard(), o.failuresCard()),
		),
	}
}

func (o *overview) figures() g.Node {
	leader := "no leader"
	if o.Leader != "" {
		leader = o.Leader + " leads"
	}
	online := h.B(g.Text(strconv.Itoa(o.Online)), h.Em(g.Textf(" of %d", o.AgentCount)))
	return h.Div(h.ID("figures"), h.Class("card figures"),
		figure("/jobs", "Jobs", bold(comma(o.List.All)), count(o.Shards, "shard")),
		figure("/jobs?show=failing", "Failing", bold(comma(o.Failing)), "by their last result", alarm(o.Failing > 0)),
		figure("/jobs?show=running", "Commands running", bold(comma(o.Commands)), "in "+count(o.RunningJobs, "job")),
		figure("/agents", "Agents online", online, leader, alarm(o.Online < o.AgentCount)),
	)
}

func figure(to, label string, value g.Node, detail string, more ...g.Node) g.Node {
	return h.A(h.Href(to), g.Group(more), h.Span(g.Text(label)), value, small(detail))
}

func alarm(raised bool) g.Node { return g.If(raised, h.Class("alarm")) }

func (o *overview) agentsCard() g.Node {
	return h.Section(h.ID("agents"), h.Class("card"),
		h.Header(h.H2(g.Text("Agents")), h.A(h.Href("/agents"), g.Textf("All %d", o.AgentCount))),
		h.Ul(h.Class("rows"), g.Map(o.Agents, agentItem)),
	)
}

func agentItem(a agentRow) g.Node {
	return h.Li(key(a.Name), h.A(h.Href(a.JobsURL),
		h.Span(h.Class("line"), icon(a.Mark), bold(a.Name), g.If(a.Leader, chip("leader")), small(a.State)),
		a.load(),
	))
}

func (o *overview) failuresCard() g.Node {
	list := vacancy("None in the last 24 hours.")
	if len(o.Failures) > 0 {
		list = h.Ul(h.Class("rows"), g.Map(o.Failures, o.failureItem))
	}
	return h.Section(h.ID("failures"), h.Class("card"), h.Header(h.H2(g.Text("Latest failures"))), list)
}

func (o *overview) failureItem(f failure) g.Node {
	where := "missed"
	if f.Attempt > 0 {
		where = f.Part + " on " + f.Agent
	}
	return h.Li(key(f.Job), h.A(h.Href(f.URL),
		h.Span(h.Class("line"), icon(f.Result), bold(f.Job), small(display.Relative(f.EndedAt, o.Now))),
		h.Small(h.Title(display.Clean(f.Reason)), g.Text(where+": "+display.Clean(outcome(f.Entry)))),
	))
}
