package job

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../configs/job.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestTheSchemaAndTheManualHaveEveryKey(t *testing.T) {
	if got, want := slices.Sorted(maps.Keys(loadSchema(t).Properties)), slices.Sorted(slices.Values(keys())); !slices.Equal(got, want) {
		t.Errorf("the schema has %v, want %v", got, want)
	}
	manual, err := os.ReadFile("../../docs/jobs.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range keys() {
		if !strings.Contains(string(manual), "\n| `"+key+"` |") {
			t.Errorf("docs/jobs.md has no row for %s", key)
		}
	}
}

func TestTheSchemaHasTheTrueDefaults(t *testing.T) {
	for key, property := range loadSchema(t).Properties {
		if property.Default == nil {
			continue
		}
		base := "command: a\n"
		if key == "retry_delay" {
			base += "retries: 1\n"
		}
		wantSame(t, mustParse(t, fmt.Sprintf("%s%s: %v", base, key, *property.Default))[0], mustParse(t, base)[0])
	}
}

func TestTheSchemaAgreesWithParse(t *testing.T) {
	schema := loadSchema(t)
	documents := append(strings.Split(everyKey(t), "---\n"), "x-a: 1", "user: a", "command: []", "http: {}", "{command: a, http: {url: 'http://a'}}")
	for _, line := range []string{
		"x-a: {b: c}", "schedul: x", "name: a/b", "name: 2027", "timeout: 30", "timeout: 0", "timeout: 1d12h", "timeout: -1s",
		"shards: 0", "shards: 10000", "shards: 10001", "shards: []", "shards: all", "retries: -1", "retries: 10000", "retries: 10001",
		"max_parallel: 0", "max_output: 4096", "max_output: 1.5 GB", "max_output: lots", "limits: {cpu: 0}", "limits: {disk: 1}",
		"env: [A=b]", "env: {A: [b]}", "needs: b", "notify: ops", "failover: maybe", "strategy: x", "misfire: x", "dir: ~",
	} {
		documents = append(documents, "command: a\n"+line)
	}
	for key, property := range schema.Properties {
		if property.Enum != nil {
			for _, option := range property.Enum.Values {
				documents = append(documents, fmt.Sprintf("command: a\n%s: %v", key, option))
			}
		}
	}
	for _, document := range documents {
		var value any
		if err := yaml.Load([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		_, errs := Parse("a.yaml", []byte(document), Defaults{})
		if err := schema.Validate(value); (err == nil) != (len(errs) == 0) {
			t.Errorf("%s\nthe schema says %v\nParse says %v", document, err, errs)
		}
	}
}
