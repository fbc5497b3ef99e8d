package daytona_test

import (
	"net/http"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/cloudtest"
	"hermes/internal/host/cloud/daytona"
)

func start(t *testing.T) (*cloudtest.Daytona, cloudtest.Backend) {
	t.Parallel()
	service := cloudtest.NewDaytona(t)
	return service, cloudtest.Backend{Settings: cloudtest.Settings("daytona"), Running: service.Running, Driver: driver(service.Var)}
}

func driver(variable func(string) string) func(config.Host, config.Home) cloud.Driver {
	return func(settings config.Host, _ config.Home) cloud.Driver {
		return daytona.New(settings, variable, &http.Client{Transport: &http.Transport{}})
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
	b.Settings.DaytonaImage, b.Settings.DockerNetwork = "debian:13", "off"
	home := cloudtest.Home(t)
	h := b.Open(t, home)
	cloudtest.Equal(t, service.Running(""), false)
	got := service.Sandbox(cloudtest.Name(t, h))
	cloudtest.Equal(t, got.DaytonaSize, cloudtest.DaytonaSize{CPU: 1, Memory: 5, Disk: 10})
	cloudtest.Equal(t, got.BuildInfo.Dockerfile, "FROM debian:13\n")
	cloudtest.Equal(t, got.NetworkBlockAll && got.AutoStop == 10 && *got.AutoDelete == -1 && got.Labels["hermes-profile"] == "default", true)
	cloudtest.Must(t, h.Close())

	b.Settings.ContainerCPU, b.Settings.ContainerDisk = 2, 1024
	cloudtest.Equal(t, service.Sandbox(cloudtest.Name(t, b.Open(t, home))).DaytonaSize, cloudtest.DaytonaSize{CPU: 2, Memory: 5, Disk: 10})
}

func TestFailuresNameTheRemedy(t *testing.T) {
	service, b := start(t)
	b.Settings.DaytonaImage = "missing"
	cloudtest.Refused(t, b.Open(t, cloudtest.Home(t)), "daytona_image", "pull access denied")

	b.Driver = driver(func(string) string { return "" })
	cloudtest.Refused(t, b.Open(t, cloudtest.Home(t)), "DAYTONA_API_KEY", "nothing runs elsewhere")

	wrong := map[string]string{"DAYTONA_API_URL": service.URL, "DAYTONA_API_KEY": "wrong"}
	driver := daytona.New(b.Settings, func(name string) string { return wrong[name] }, http.DefaultClient)
	h := cloud.New(cloud.Options{Driver: driver, Settings: b.Settings, Home: cloudtest.Home(t), Note: func(string, error) {}})
	cloudtest.Refused(t, h, "check DAYTONA_API_KEY (HTTP 401)")
}
