package api

import (
	"encoding/json"
	"io"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"ejd/internal/rig"
	"ejd/pkg/cluster"
	"ejd/pkg/doctor"
	"ejd/pkg/history"
)

func loadOpenAPI(t *testing.T) *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	rig.Check(t, err)
	rig.Check(t, doc.Validate(t.Context()))
	return doc
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	served := []string{"GET /healthz", "GET /metrics"}
	for _, r := range new(service).routes() {
		served = append(served, r.method+" "+prefix+r.path)
	}
	var described []string
	for path, item := range loadOpenAPI(t).Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	slices.Sort(served)
	if slices.Sort(described); !slices.Equal(served, described) {
		t.Errorf("served:\n%s\ndescribed:\n%s", strings.Join(served, "\n"), strings.Join(described, "\n"))
	}
}

func TestOpenAPIHasEveryField(t *testing.T) {
	types := map[string]any{
		"Status": cluster.Status{}, "AgentStatus": cluster.AgentStatus{}, "JobStatus": cluster.JobStatus{}, "ShardStatus": cluster.ShardStatus{},
		"Current": cluster.Current{}, "Ending": cluster.Ending{}, "Problem": cluster.Problem{}, "History": cluster.History{},
		"Absence": cluster.Absence{}, "Entry": history.Entry{}, "Run": cluster.Run{}, "Chunk": cluster.Chunk{}, "Trigger": cluster.Trigger{},
		"Scope": cluster.Scope{}, "Receipt": cluster.Receipt{}, "Reload": reloadOrder{}, "Reloaded": Reloaded{}, "Check": doctor.Check{},
		"DumpedNode": cluster.DumpedNode{},
	}
	for name, schema := range loadOpenAPI(t).Components.Schemas {
		var fields, always []string
		for field := range reflect.TypeOf(types[name]).Fields() {
			key, omitted, _ := strings.Cut(field.Tag.Get("json"), ",")
			if fields = append(fields, key); omitted == "" {
				always = append(always, key)
			}
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schema.Value.Properties)); !slices.Equal(fields, described) {
			t.Errorf("%s has %v, and is described with %v", name, fields, described)
		}
		if !slices.Equal(always, schema.Value.Required) {
			t.Errorf("%s always has %v, and is said to have %v", name, always, schema.Value.Required)
		}
	}
}

func TestRealAnswersFitOpenAPI(t *testing.T) {
	t.Parallel()
	doc, s := loadOpenAPI(t), newSite(t)
	var run cluster.Run
	rig.Check(t, json.Unmarshal([]byte(s.agent.Run("trigger", "hello", "--wait", "--json")), &run))
	fill := strings.NewReplacer("{job}", "hello", "{agent}", "a01", "{run}", run.ID)
	refused := map[string]int{"/jobs/{job}/remove": 409, "/agents/{agent}/forget": 409}

	for _, r := range new(service).routes() {
		path, status := prefix+r.path, max(200, refused[r.path])
		item := doc.Paths.Value(path)
		operation, query := item.GetOperation(r.method), url.Values{}
		for _, p := range operation.Parameters {
			if p.Value.In == openapi3.ParameterInQuery {
				query.Set(p.Value.Name, "") // the agent refuses a name that it does not know
			}
		}
		if query.Has("agent") {
			query.Set("agent", "a01")
		}
		if query.Has("attempts") {
			query.Set("attempts", "1.1,1.2")
		}
		if strings.HasSuffix(path, "/retry") {
			s.agent.Run("trigger", "hello", "--wait") // so that no run is in progress
		}
		got := s.expect(status, r.method, fill.Replace(path)+"?"+query.Encode(), "", s.bearer()...)
		err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{
				Request: got.request, Route: &routers.Route{Spec: doc, Path: path, PathItem: item, Method: r.method, Operation: operation},
			},
			Status: got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
		})
		if err != nil {
			t.Errorf("%s %s: %v", r.method, path, err)
		}
		if strings.HasSuffix(path, "/output") && got.body != "<b>hello</b>\n" {
			t.Errorf("the output is %q", got.body)
		}
		if strings.HasSuffix(path, "/outputs") && got.body != `["PGI+aGVsbG88L2I+Cg==",null]`+"\n" {
			t.Errorf("the outputs are %q", got.body)
		}
	}
}
