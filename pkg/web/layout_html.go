package web

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// document is a page within the frame that all pages share.
func (s *site) document(p page) g.Node {
	static := "/static/" + s.version() + "/"
	return h.Doctype(h.HTML(h.Lang("en"), h.Data("version", s.version()),
		head(p.title, static),
		h.Body(
			h.A(h.Class("skip"), h.Href("#main"), g.Text("Skip to the content")),
			topBar(p.section, s.agent, static),
			h.Main(h.ID("main"), h.Class("wrap"), p.content),
			confirmation(),
			h.Div(h.ID("receipts"), h.Role("status")),
		),
	))
}

func head(title, static string) g.Node {
	return h.Head(
		h.Meta(h.Charset("utf-8")),
		h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
		h.Meta(h.Name("color-scheme"), h.Content("light dark")),
		h.TitleEl(g.Text(title+" · ejd")),
		h.Link(h.Rel("icon"), h.Href(static+"icon.svg")),
		g.Map([]string{"base.css", "marks.css", "lists.css", "job.css"}, func(file string) g.Node {
			return h.Link(h.Rel("stylesheet"), h.Href(static+file))
		}),
		h.Script(h.Src(static+"theme.js")),
		h.Script(h.Type("module"), h.Src(static+"main.js")),
	)
}

func topBar(section, agent, static string) g.Node {
	const switchTheme = "Switch between light and dark"
	link := func(to, label string) g.Node {
		return h.A(h.Href(to), g.If(label == section, h.Aria("current", "page")), g.Text(label))
	}
	return h.Header(h.Class("top"),
		h.Div(h.Class("wrap"),
			h.A(h.Class("brand"), h.Href("/"), h.Aria("label", "ejd"),
				h.Img(h.Src(static+"icon.svg"), h.Alt(""), h.Width("24"), h.Height("24")),
				h.Span(g.Text("ejd")),
			),
			h.Nav(h.Aria("label", "Pages"), link("/", overviewSection), link("/jobs", jobsSection), link("/agents", agentsSection)),
			h.Span(h.Class("via"), g.Text("served by "+agent)),
			h.Button(h.ID("live"), h.Class("quiet"), h.Type("button"), h.Title("Pause or resume updates"), g.Text("Live")),
			h.Button(h.ID("theme"), h.Class("quiet"), h.Type("button"), h.Aria("label", switchTheme), h.Title(switchTheme)),
		),
		h.Div(h.ID("stale"), h.Role("status")),
	)
}

// confirmation is the dialog that orders.js fills from an order's button.
func confirmation() g.Node {
	return h.Dialog(h.ID("confirm"), h.Aria("labelledby", "question"), h.Aria("describedby", "effect"),
		h.Form(h.Method("dialog"),
			h.H2(h.ID("question")),
			h.P(h.ID("effect")),
			h.FieldSet(
				h.Label(g.Text("Parameter "), h.Input(h.Name("param"), h.Placeholder("the job’s own"), h.AutoComplete("off"))),
				h.Label(g.Text("Shard "), h.Input(h.Name("shard"), h.Type("number"), h.Min("0"), h.Placeholder("all"))),
			),
			h.Div(h.Class("actions"),
				h.Button(h.ID("proceed"), h.Value("proceed")),
				h.Button(h.Value("cancel"), h.FormNoValidate(), g.Text("Cancel")),
			),
		),
	)
}

func errorCard(title string, err error) g.Node {
	return h.Div(h.ID("error"), h.Class("card empty"),
		h.H1(g.Text(title)),
		h.P(message(err.Error())),
		h.P(h.A(h.Class("button"), h.Href("/"), g.Text("Go to the overview"))),
	)
}
