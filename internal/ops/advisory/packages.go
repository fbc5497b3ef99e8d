// Package advisory asks OSV about known flaws in this program's modules and in the packages of MCP servers.
package advisory

import (
	"cmp"
	"path"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"hermes/internal/config"
)

// Package is one to ask about. Its Version is blank if the settings do not pin one.
type Package struct {
	Ecosystem, Name, Version string
	Server                   string // the MCP server that runs it, if it is not a part of this program
}

func (p Package) String() string {
	name := strings.TrimSpace(p.Name + " " + p.Version)
	if p.Server != "" {
		return name + " (the MCP server " + p.Server + ")"
	}
	return name
}

// Packages lists those of a profile, and the servers whose command names none.
func Packages(cfg *config.Config) (packages []Package, unknown []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		packages = append(packages, Package{Ecosystem: "Go", Name: "stdlib", Version: regexp.MustCompile(`\d+(\.\d+)*`).FindString(info.GoVersion)})
		for _, module := range info.Deps {
			module = cmp.Or(module.Replace, module)
			packages = append(packages, Package{Ecosystem: "Go", Name: module.Path, Version: strings.TrimPrefix(module.Version, "v")})
		}
	}
	for _, name := range cfg.MCPNames() {
		if server := cfg.MCPServers[name]; server.Enabled && server.Command != "" {
			if p, known := packageOf(server.Command, server.Args); known {
				p.Server = name
				packages = append(packages, p)
			} else {
				unknown = append(unknown, name)
			}
		}
	}
	return packages, unknown
}

// packageOf reads the command line of a program that fetches a package and runs it.
func packageOf(command string, args []string) (_ Package, known bool) {
	runner := strings.TrimSuffix(strings.TrimSuffix(path.Base(command), ".cmd"), ".exe")
	for len(args) > 0 && slices.Contains([]string{"dlx", "exec", "x", "tool", "run"}, args[0]) {
		runner, args = runner+" "+args[0], args[1:]
	}
	switch runner {
	case "npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "npm exec", "bun x":
		parts := regexp.MustCompile(`^((?:@[\w.-]+/)?\w[\w.-]*)(?:@(?:(\d+\.\d+\.\d+\S*)|[^:]*))?$`).FindStringSubmatch(spec(args, "-p --package", "--registry --cache --prefix"))
		return named("npm", parts)
	case "uvx", "uv tool run", "pipx run":
		parts := regexp.MustCompile(`^(\w[\w.-]*)(?:\[.*\])?(?:(?:==|@)(\d[\w.!+-]*)|[=<>~!][^/]*|@latest)?$`).FindStringSubmatch(
			spec(args, "--from --spec", "-p --python --with --index --index-url --default-index --extra-index-url --directory --env-file"))
		return named("PyPI", parts)
	}
	return Package{}, false
}

func named(ecosystem string, parts []string) (_ Package, known bool) {
	if parts == nil {
		return Package{}, false
	}
	return Package{Ecosystem: ecosystem, Name: parts[1], Version: parts[2]}, true
}

// spec is the value of one of the naming flags, or else the first argument that is no flag nor the value of one.
func spec(args []string, naming, valued string) string {
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		names := slices.Contains(strings.Fields(naming), flag)
		switch {
		case !strings.HasPrefix(flag, "-"):
			return args[i]
		case names && joined:
			return value
		case names && i+1 < len(args):
			return args[i+1]
		case !joined && slices.Contains(strings.Fields(valued), flag):
			i++
		}
	}
	return ""
}
