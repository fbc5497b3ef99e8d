//go:build clients

package cloudtest_test

import (
	"os/exec"
	"strings"
	"testing"

	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/realtest"
)

// node runs a script of testdata, in which a service's own client drives its stand-in.
func node(t *testing.T, script, url string) string {
	command := exec.CommandContext(t.Context(), realtest.Installed(t, "node22/bin/node"), "testdata/"+script, url, cloudtest.Token)
	command.Env = []string{"NODE_PATH=" + realtest.Installed(t, "node/node_modules"), "HOME=" + t.TempDir()}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestDaytonaSDK(t *testing.T) {
	service := cloudtest.NewDaytona(t)
	cloudtest.Equal(t, node(t, "daytona.cjs", service.URL), "started\nout: got typed\nerr: oops\nstopped 2\nkept\nDaytonaNotFoundError")
	cloudtest.Equal(t, service.Running(""), false)
}

func TestVercelSDK(t *testing.T) {
	service := cloudtest.NewVercel(t)
	cloudtest.Equal(t, node(t, "vercel.cjs", service.URL), "running deny-all 660000\nstdout: got typed\nstderr: oops\nstopping\n2 kept\n404")
	cloudtest.Equal(t, service.Running(""), false)
}
