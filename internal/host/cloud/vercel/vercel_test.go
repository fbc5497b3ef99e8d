package vercel_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/host/cloud/vercel"
)

func start(t *testing.T) (*cloudtest.Vercel, cloudtest.Backend) {
	t.Parallel()
	service := cloudtest.NewVercel(t)
	return service, cloudtest.Backend{Settings: cloudtest.Settings("vercel_sandbox"), Running: service.Running, Driver: driver(service.Var)}
}

func driver(variable func(string) string) func(config.Host, config.Home) cloud.Driver {
	return func(settings config.Host, _ config.Home) cloud.Driver {
		return vercel.New(settings, variable, &http.Client{Transport: &http.Transport{}})
	}
}

func TestBackend(t *testing.T) {
	_, b := start(t)
	cloudtest.Run(t, b)
}

func TestDroppedStream(t *testing.T) {
	service, b := start(t)
	cloudtest.RunDropped(t, b, service.DropStreams)
}

func TestSettingsReachTheService(t *testing.T) {
	service, b := start(t)
	b.Settings.DockerNetwork, b.Settings.ContainerMemory = "off", 1024
	home := cloudtest.Home(t)
	h := b.Open(t, home)
	got := service.Sandbox(cloudtest.Name(t, h))
	cloudtest.Equal(t, fmt.Sprintln(got.Image, got.Resources.VCPUs, got.NetworkPolicy.Mode, got.Persistent, *got.SnapshotExpiration, got.Tags["hermes-agent"]),
		"vercel/sandbox/node:24 1 deny-all true 0 1\n")
	notices, err := h.Notices(t.Context())
	cloudtest.Equal(t, fmt.Sprint(notices, err), "[container_memory is not applied: Vercel gives memory by container_cpu, here 2048 MB] <nil>")
	cloudtest.Must(t, h.Close())

	b.Settings.ContainerCPU = 2
	cloudtest.Equal(t, service.Sandbox(cloudtest.Name(t, b.Open(t, home))).Resources.VCPUs, 2)
}

func TestRenewalTopsUpTheLease(t *testing.T) {
	service, b := start(t)
	sandbox, err := b.Driver(b.Settings, config.Home{}).Up(t.Context(), cloud.Box{Name: "box"})
	cloudtest.Must(t, err)
	service.Age("box", 8*time.Minute)
	for range 3 {
		cloudtest.Must(t, sandbox.Renew(t.Context()))
	}
	cloudtest.Equal(t, service.Age("box", 0).Round(5*time.Minute), cloud.Lease)
}

func TestFailuresNameTheRemedy(t *testing.T) {
	_, b := start(t)
	b.Settings.VercelRuntime = "cobol"
	cloudtest.Refused(t, b.Open(t, cloudtest.Home(t)), "vercel_runtime", "Image not found")
	b.Driver = driver(func(string) string { return "" })
	cloudtest.Refused(t, b.Open(t, cloudtest.Home(t)), "VERCEL_TOKEN, VERCEL_TEAM_ID, VERCEL_PROJECT_ID")
}
