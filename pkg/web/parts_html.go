package web

import (
	"cmp"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/cluster"
	"ejd/pkg/display"
)

func heading(title string, beside ...g.Node) g.Node {
	return h.Div(h.Class("heading"), h.H1(g.Text(title)), g.Group(beside))
}

func small(text string) g.Node { return h.Small(g.Text(text)) }

func bold(text string) g.Node { return h.B(g.Text(text)) }

func chip(text string) g.Node { return h.Span(h.Class("chip"), g.Text(text)) }

func columnHead(text string) g.Node { return h.Th(g.Text(text)) }

// vacancy stands where there is nothing to list, and says why.
func vacancy(why string) g.Node { return h.Div(h.Class("empty small"), h.P(message(why))) }

// key tells morph.js which element of an updated page is the same as before.
func key(name string) g.Node { return h.Data("key", name) }

func current(selected bool) g.Node { return g.If(selected, h.Aria("current", "true")) }

// decorative hides from a screen reader what the text nearby says too.
func decorative() g.Node { return h.Aria("hidden", "true") }

// untabbed keeps a link out of the Tab key's way.
func untabbed() g.Node { return h.TabIndex("-1") }

// percent is an attribute of an SVG shape, as a share of the drawing.
func percent(name string, share float64) g.Node {
	return g.Attr(name, strconv.FormatFloat(100*share, 'f', 2, 64)+"%")
}

// icon shows a mark. One that no words beside it explain needs to be spoken.
func icon(mark string, more ...g.Node) g.Node { return h.Span(h.Class("mark "+mark), g.Group(more)) }

func spoken(label string) g.Node { return g.Group{h.Role("img"), h.Aria("label", label)} }

func badge(mark, words string) g.Node { return h.Span(h.Class("badge "+mark), g.Text(words)) }

func stateBadge(mark string) g.Node { return badge(mark, markWords(mark)) }

// footnote is a remark at the bottom of a card.
func footnote(mark string, text g.Node, more ...g.Node) g.Node {
	return h.P(h.Class("foot"), g.Group(more), icon(mark), h.Span(text))
}

// message shows as code the commands that a message puts in backquotes.
func message(text string) g.Node {
	text = display.Clean(text)
	pieces := strings.Split(text, "`")
	if len(pieces)%2 == 0 {
		return g.Text(text)
	}
	nodes := make(g.Group, len(pieces))
	for i, piece := range pieces {
		if nodes[i] = g.Text(piece); i%2 == 1 {
			nodes[i] = h.Code(nodes[i])
		}
	}
	return nodes
}

// orderButton has orders.js post to the API's address.
func orderButton(label, address string, more ...g.Node) g.Node {
	return h.Button(h.Type("button"), h.Data("order", address), g.Group(more), g.Text(label))
}

// confirmed makes an order's button ask first.
func confirmed(question, effect string) g.Node {
	return g.Group{h.Data("question", question), h.Data("effect", effect)}
}

func schedule(j *cluster.JobStatus) g.Node {
	switch {
	case j.Schedule != "":
		return h.Code(h.Class("bare"), g.Text(j.Schedule))
	case len(j.Needs) > 0:
		return g.Text("after " + display.List(j.Needs))
	}
	return g.Text("when triggered")
}

// html draws a cell as a link, or as an empty place.
func (c cell) html(more ...g.Node) g.Node {
	if c.URL == "" {
		return h.I(h.Class("cell"))
	}
	return h.A(h.Class("cell "+c.Mark), h.Href(c.URL), h.Title(c.Title), current(c.Selected), g.If(!c.Selected, untabbed()), g.Group(more))
}

func absences(absent []cluster.Absence) g.Node {
	if len(absent) == 0 {
		return nil
	}
	first, others := absent[0], len(absent)-1
	return footnote("note", g.Group{
		g.Textf("Results may be missing: %s could not be asked (%s)", cmp.Or(first.Agent, "the agents"), display.Clean(first.Reason)),
		g.If(others > 0, g.Text(", nor could "+count(others, "other agent"))),
		g.Text("."),
	}, key("absent"))
}
