package e2e_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"ejd/internal/rig"
)

func TestAReloadTakesUpTheConfigurationOrSaysWhyNot(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{"long": held})
	begin(t, c, a, "long", 2)
	original, err := os.ReadFile(a.ConfigFile)
	rig.Check(t, err)
	reload := func(setting string) {
		rig.Check(t, os.WriteFile(a.ConfigFile, fmt.Appendf(nil, "%s\n%s\n", original, setting), 0o600))
		a.Signal(syscall.SIGHUP)
	}
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	defer taken.Close()

	reload(fmt.Sprintf("http: {listen: %q}", taken.Addr()))
	a.WaitStatus("the refusal", func(s rig.Status) bool { return strings.Contains(fmt.Sprint(s.Problems), "http.listen") })

	reload("timezone: Asia/Shanghai")
	c.WriteJob("daily", "schedule: '@daily'\ncommand: 'true'")
	a.WaitStatus("the new zone, and no problem", func(s rig.Status) bool {
		return len(s.Problems) == 0 && strings.Contains(a.Try("status", "daily", "--json").Stdout, "T00:00:00+08:00")
	})
	c.Write("go", "")
	waitStory(t, a, "long", "1 trigger ok")
}
