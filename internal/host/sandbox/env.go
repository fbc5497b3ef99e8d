package sandbox

import (
	"slices"
	"strings"
)

// certificateVariables name files and folders, which commands may then read.
const certificateVariables = `SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
	GIT_SSL_CAPATH NIX_SSL_CERT_FILE PIP_CERT AWS_CA_BUNDLE CARGO_HTTP_CAINFO`

const plainVariables = `PATH HOME TMPDIR USER LOGNAME SHELL TERM COLORTERM NO_COLOR LANG LANGUAGE TZ TZDIR LOCALE_ARCHIVE
	HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy ftp_proxy all_proxy no_proxy
	GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL HERMES_HOME
	LD_LIBRARY_PATH NIX_LD NIX_LD_LIBRARY_PATH JAVA_HOME GOROOT VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION
	RBENV_ROOT RBENV_VERSION NVM_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN`

// Environment returns the part of env that a confined child gets: an allowlist with no
// credential and no socket, and the names in keep.
func Environment(env, keep []string) []string {
	allowed := Variables(keep)
	return keepVariables(env, func(name string) bool { return strings.HasPrefix(name, "LC_") || slices.Contains(allowed, name) })
}

// Variables names what Environment keeps, besides LC_*.
func Variables(keep []string) []string {
	return slices.Concat(strings.Fields(plainVariables), strings.Fields(certificateVariables), keep)
}

func keepVariables(env []string, wanted func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !wanted(name)
	})
}
