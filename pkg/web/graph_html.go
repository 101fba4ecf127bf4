package web

import (
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func (d *graph) html() g.Node {
	if d == nil {
		return nil
	}
	return h.Section(h.ID("needs"), h.Class("card"),
		h.Header(h.H2(g.Text("Needs")), h.Span(h.Class("about"), g.Text("Each job runs once those before it have succeeded."))),
		h.Div(h.Class("graph"),
			h.SVG(pixels("width", d.Width), pixels("height", d.Height), g.Map(d.Edges, edge.html), g.Map(d.Nodes, node.html)),
		),
		g.If(d.Omitted > 0, h.P(h.Class("foot"), g.Text("Not shown: "+count(d.Omitted, "more job")+", further away."))),
	)
}

func (e edge) html() g.Node {
	return g.Group{
		g.El("path", h.Class("edge"), g.Attr("d", e.Path)),
		g.El("path", h.Class("arrow"), g.Attr("d", e.Arrow)),
	}
}

func (n node) html() g.Node {
	title := n.Name
	if len(n.Needs) > 0 {
		title += " needs " + display.List(n.Needs)
	}
	return g.El("foreignObject", key(n.Name), pixels("x", n.X), pixels("y", n.Y), pixels("width", n.Width), pixels("height", n.Height),
		h.A(h.Class("node"), h.Href(jobURL(n.Name)), h.Title(title), g.If(n.Selected, h.Aria("current", "page")),
			icon(n.Mark), bold(n.Name), small(n.Words),
		),
	)
}

func pixels(name string, n int) g.Node { return g.Attr(name, strconv.Itoa(n)) }
