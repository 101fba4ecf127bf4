package exec

import (
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestFindCgroup(t *testing.T) {
	const unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
	for _, test := range []struct{ membership, mounts, want string }{
		{"0::/system.slice/ejd.service\n", unified, "/sys/fs/cgroup/system.slice/ejd.service"},
		{"0::/ejd.service/" + agentsLeaf + "\n", unified, "/sys/fs/cgroup/ejd.service"},
		{"0::/" + agentsLeaf + "\n", unified, "/sys/fs/cgroup"},
		{"1:cpu:/a\n0::/\n", "1 1 0:1 / /cpu rw - cgroup cgroup rw\n2 1 0:2 / /c\\040g rw - cgroup2 none rw\n", "/c g"},
		{"0::/box/in\n", "2 1 0:2 /other /a rw - cgroup2 none rw\n3 1 0:2 /box /b rw - cgroup2 none rw\n", "/b/in"},
		{"1:cpu:/a\n", unified, ""},
	} {
		mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(test.mounts), mountinfo.FSTypeFilter("cgroup2"))
		must(t, err)
		if got, err := findCgroup(test.membership, mounts); got != test.want || (err != nil) != (got == "") {
			t.Errorf("%q: got %q, %v; want %q", test.membership, got, err, test.want)
		}
	}
}

// A process chooses its own name, and must not pass for another by it.
func FuzzParseStat(f *testing.F) {
	f.Add("sleep")
	f.Add("a) Z 1 1 1 (b")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(7, []byte(name))
		got, ok := parseStat(7, []byte("7 ("+name+") S 2 3 4 0 -1 0 0 0 0 0 0 0 0 0 20 0 5 0 600 0 0\n"))
		want := process{pid: 7, parent: 2, group: 3, session: 4, name: name, state: 'S', threads: 5, born: Instant(600 * tick)}
		if !ok || got != want {
			t.Errorf("got %#v", got)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte{protocolVersion, 1, 0, 0, 0, 1, 0})
	f.Add([]byte{protocolVersion + 1, 1, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var r receiver[request]
		r.raw.Write(data)
		_, err := r.next()
		if len(data) >= headerSize && data[0] != protocolVersion && (err == nil || !strings.Contains(err.Error(), "version")) {
			t.Errorf("another version gave %v", err)
		}
	})
}

// However an earlier write was cut short, a command that was struck is never given as unstarted.
func FuzzIntents(f *testing.F) {
	f.Add([]byte("\n1"), []byte("\n7 /jobs/a/0 li"))
	f.Fuzz(func(t *testing.T, before, between []byte) {
		for _, left := range parseIntents(slices.Concat(before, []byte("\n23 tag\n"), between, []byte("\n23\n"))) {
			if left.ID == 23 {
				t.Errorf("got %+v", left)
			}
		}
	})
}
