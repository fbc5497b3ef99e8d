//go:build modal

package modal_test

import (
	"fmt"
	"maps"
	"os/exec"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/host/cloud/modal"
)

func TestThroughTheSDK(t *testing.T) {
	bin := t.TempDir()
	if output, err := exec.Command("go", "build", "-tags=modal", "-o", bin, "hermes/cmd/hermes-modal").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	service := cloudtest.NewModal(t)
	env := config.Env{"HOME": bin, "MODAL_SERVER_URL": "http://" + service.Address, "MODAL_TOKEN_ID": "ak-1", "MODAL_TOKEN_SECRET": cloudtest.Token}
	b := cloudtest.Backend{Settings: cloudtest.Settings("modal"), Running: service.Running, Driver: func(settings config.Host, home config.Home) cloud.Driver {
		return modal.New(settings, env, home.Path("sandboxes", "modal"), bin)
	}}
	cloudtest.Run(t, b)

	t.Run("limits", func(t *testing.T) {
		offline := b
		offline.Settings.DockerNetwork = "off"
		got := service.Definition(cloudtest.Name(t, offline.Open(t, cloudtest.Home(t))))
		cloudtest.Equal(t, fmt.Sprint(got.GetResources().GetMilliCpuMax(), got.GetResources().GetMemoryMbMax(), got.GetNetworkAccess().GetNetworkAccessType()), "1000 5120 BLOCKED")
	})
	t.Run("files outlast a sandbox that ends by itself", func(t *testing.T) {
		h := b.Open(t, cloudtest.Home(t))
		cloudtest.Sh(t, h, "echo unsaved >file")
		p, err := h.Start(t.Context(), host.Command{Args: []string{"cat"}})
		cloudtest.Must(t, err)
		defer p.Close()
		service.Expire(cloudtest.Name(t, h))
		_, err = p.Wait()
		cloudtest.Equal(t, err != nil, true)
		cloudtest.Equal(t, cloudtest.Sh(t, h, "cat file"), "unsaved")
	})
	t.Run("failures", func(t *testing.T) {
		broken := b
		broken.Settings.ModalImage = "missing"
		cloudtest.Refused(t, broken.Open(t, cloudtest.Home(t)), "modal_image", "manifest unknown")

		wrong := maps.Clone(env)
		wrong["MODAL_TOKEN_SECRET"] = "wrong"
		options := cloud.Options{Driver: modal.New(b.Settings, wrong, bin, bin), Settings: b.Settings, Home: cloudtest.Home(t), Note: func(string, error) {}}
		cloudtest.Refused(t, cloud.New(options), "check MODAL_TOKEN_ID and MODAL_TOKEN_SECRET")
	})
}
