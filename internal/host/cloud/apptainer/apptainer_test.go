package apptainer_test

import (
	"os"
	"strings"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/apptainer"
	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/realtest"
)

func TestBackend(t *testing.T) {
	dir := t.TempDir()
	env := config.Env{"PATH": realtest.Installed(t, "apptainer/bin") + ":" + os.Getenv("PATH"), "HOME": dir, "APPTAINER_CONFIGDIR": dir + "/config"}
	client := cloud.FindClient(env, "apptainer")
	_, err := client.Run(t.Context(), "", "build", "--sandbox", dir+"/image", cloudtest.Image(t))
	cloudtest.Must(t, err)
	cloudtest.Must(t, os.WriteFile(dir+"/private", nil, 0o600))

	outside := config.ParseEnv(append(env.Pairs(), "APPTAINER_BIND="+dir, "APPTAINERENV_OUTSIDE=1", "OUTSIDE=1"))
	b := cloudtest.Backend{
		Settings: cloudtest.Settings("singularity"),
		Driver: func(settings config.Host, home config.Home) cloud.Driver {
			return apptainer.New(settings, outside, home.Path("sandboxes", "singularity"))
		},
		Running: func(name string) bool {
			list, _ := client.Run(t.Context(), "", "instance", "list")
			return strings.Contains(list, name)
		},
	}
	// Limits would take cgroups, which most test machines do not hand out.
	b.Settings.SingularityImage, b.Settings.DockerNetwork, b.Settings.ContainerCPU, b.Settings.ContainerMemory = dir+"/image", "off", 0, 0
	cloudtest.Run(t, b)

	t.Run("contained", func(t *testing.T) {
		h := b.Open(t, cloudtest.Home(t))
		got := cloudtest.Sh(t, h, `for name in `+dir+`/private `+os.Getenv("HOME")+`/.cache; do test -e $name && echo $name; done
			echo "${OUTSIDE-none}" $HOME $PWD; grep -E 'CapEff|NoNewPrivs' /proc/self/status; grep -o 'eth[0-9]*' /proc/net/dev`)
		cloudtest.Equal(t, got, "none /home/hermes /workspace\nCapEff:\t0000000000000000\nNoNewPrivs:\t1")
	})
	t.Run("no image", func(t *testing.T) {
		broken := b
		broken.Settings.SingularityImage = dir + "/missing"
		cloudtest.Refused(t, broken.Open(t, cloudtest.Home(t)), "singularity_image", "missing")
	})
}
