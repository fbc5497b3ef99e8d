package profile

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host/cloud"
	"hermes/internal/host/cloud/apptainer"
	"hermes/internal/host/cloud/daytona"
	"hermes/internal/host/cloud/kubernetes"
	"hermes/internal/host/cloud/modal"
	"hermes/internal/host/cloud/vercel"
	"hermes/internal/llm/provider"
)

// driverVariables start the names of the variables that a backend, or its program, signs in with.
func driverVariables(backend string) []string {
	return strings.Fields(map[string]string{
		"singularity": "APPTAINER_ SINGULARITY_", "kubernetes": "KUBECONFIG AWS_ AZURE_ CLOUDSDK_ GOOGLE_APPLICATION_CREDENTIALS",
		"modal": "MODAL_", "daytona": "DAYTONA_", "vercel_sandbox": "VERCEL_",
	}[backend])
}

// driverEnv is the environment of a backend's driver. None of it enters the sandbox.
func driverEnv(cfg *config.Config, backend string) config.Env {
	env := config.ParseEnv(cfg.ChildEnv())
	for _, prefix := range driverVariables(backend) {
		for _, name := range slices.Concat(slices.Collect(maps.Keys(cfg.Inherited)), cfg.Variables()) {
			if strings.HasPrefix(name, prefix) {
				env[name] = cfg.Var(name)
			}
		}
	}
	return env
}

func (p *Profile) newCloud(name string, settings config.Host, launchDir string) *cloud.Host {
	cfg := p.Config
	env, dir := driverEnv(cfg, settings.Backend), cfg.Home.Path("sandboxes", settings.Backend)
	client := &http.Client{Transport: &http.Transport{
		Proxy:               func(request *http.Request) (*url.URL, error) { return provider.Proxy(cfg, "", request.URL) },
		TLSHandshakeTimeout: 15 * time.Second, IdleConnTimeout: 50 * time.Second, MaxIdleConnsPerHost: 8,
	}}
	options := cloud.Options{Settings: settings, Home: cfg.Home, Name: name, Forward: forwarded(cfg, settings).Pairs(), Note: p.Note}
	switch settings.Backend {
	case "singularity":
		if image := settings.SingularityImage; image != "" && !strings.Contains(image, "://") {
			settings.SingularityImage = from(launchDir, config.ExpandHome(env, image))
		}
		options.Driver = apptainer.New(settings, env, dir)
	case "kubernetes":
		env["KUBECONFIG"] = config.ExpandHome(env, env["KUBECONFIG"])
		options.Driver = kubernetes.New(settings, env)
	case "modal":
		self, _ := os.Executable() // the PATH is searched too
		options.Driver = modal.New(settings, env, dir, filepath.Dir(self))
	case "daytona":
		options.Driver = daytona.New(settings, cfg.Var, client)
	case "vercel_sandbox":
		options.Driver = vercel.New(settings, cfg.Var, client)
	}
	return cloud.New(options)
}

// placeFor opens where a conversation starts: for a task, in a pod of its own if the settings say so.
func (p *Profile) placeFor(ctx context.Context, opening Opening) (Place, error) {
	b := p.backends[""]
	shared, isCloud := b.Host.(*cloud.Host)
	if !isCloud || opening.Task == "" || !b.settings.PodPerTask() {
		return b.placeIn(ctx, p.Config, opening.Dir, opening.Workdir)
	}
	own := shared.ForTask(opening.Task)
	b.Host = own
	var err error
	if opening.Workdir != "" && b.settings.KubernetesVolume == "" { // it was made in another pod
		files, _ := own.Files(ctx) // this reaches nothing yet
		err = files.MkdirAll(opening.Workdir, 0o700)
	}
	var place Place
	if err == nil {
		place, err = b.placeIn(ctx, p.Config, opening.Dir, opening.Workdir)
	}
	if err != nil {
		return Place{}, errors.Join(err, own.Close())
	}
	place.own, place.fleeting = own, b.settings.KubernetesVolume == ""
	return place, nil
}

// SandboxHosts returns the profile's hosts whose sandbox is made on first use. Its own has the name "".
func (p *Profile) SandboxHosts() map[string]*cloud.Host {
	hosts := map[string]*cloud.Host{}
	for name, b := range p.backends {
		if h, isCloud := b.Host.(*cloud.Host); isCloud {
			hosts[name] = h
		}
	}
	return hosts
}
