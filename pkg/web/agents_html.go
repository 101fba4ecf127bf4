package web

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func agentsPage(t trouble, agents []agentRow) g.Node {
	return g.Group{
		heading("Agents"),
		t.html(),
		h.Section(h.ID("agents"), h.Class("card"), h.Aria("label", "Agents"),
			h.Table(h.Class("agents"),
				h.THead(h.Tr(
					g.Map([]string{"Agent", "State", "Load", "Labels"}, columnHead),
					h.Th(h.Span(h.Class("unseen"), g.Text("Actions"))),
				)),
				h.TBody(g.Map(agents, func(a agentRow) g.Node { return a.html(t.Partial) })),
			),
		),
	}
}

// html offers to forget an offline agent, unless it is only this one that is cut off.
func (a agentRow) html(cutOff bool) g.Node {
	return h.Tr(h.ID(agentID(a.Name)),
		h.Td(h.Class("name"),
			h.A(h.Href(a.JobsURL), h.Title("The jobs of "+a.Name), g.Text(a.Name)),
			g.If(a.Leader, g.Group{g.Text(" "), chip("leader")}),
			h.Small(g.Text(a.Host), g.If(a.Release != "", g.Text(" · ejd "+a.Release))),
		),
		h.Td(h.Class("state"), badge(a.Mark, a.State)),
		h.Td(h.Class("work"), a.load()),
		h.Td(h.Class("labels"), g.Map(a.Tags, func(tag string) g.Node { return g.Group{chip(display.Clean(tag)), g.Text(" ")} })),
		h.Td(h.Class("orders"), h.Div(h.Class("actions"), a.drainButton(), g.If(!a.Online && !cutOff, a.forgetButton()))),
	)
}

// load gives an agent's commands and shards, as a gauge and in words.
func (a agentRow) load() g.Node {
	layer := func(class string, width g.Node) g.Node {
		return g.El("rect", h.Class(class), width, h.Height("100%"), g.Attr("rx", "3"))
	}
	return g.Group{
		h.SVG(h.Class("load"), decorative(),
			layer("room", h.Width("100%")),
			layer("assigned", percent("width", a.Assigned)),
			layer("busy", percent("width", a.Busy)),
		),
		h.Small(g.If(!a.Silent, g.Text(comma(a.Running)+" running · ")), g.Text(count(a.Shards, "shard"))),
	}
}

func (a agentRow) drainButton() g.Node {
	if a.Drained {
		return orderButton("Undrain", orderURL("agents", a.Name, "undrain"))
	}
	return orderButton("Drain", orderURL("agents", a.Name, "drain"), confirmed("Drain "+a.Name+"?",
		"Its shards move to other agents, and what it is running finishes. It takes no work until it is undrained, even after a restart."))
}

func (a agentRow) forgetButton() g.Node {
	return orderButton("Forget", orderURL("agents", a.Name, "forget"), h.Class("danger"), confirmed("Forget "+a.Name+"?",
		"This frees every claim that it holds. Do it only if the host is gone for good, and runs nothing."))
}
