package api

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/profile"
	"hermes/internal/turn"
)

func (l *listener) showMetrics(r *request) error {
	if r.caller.Role != turn.Admin {
		return refusal(http.StatusForbidden, "admins_only", "only an admin may read the metrics")
	}
	all := l.processMetrics()
	for _, o := range r.offers {
		name := o.live.Home.Profile
		for _, m := range append(o.ownMetrics(), l.metrics(name)...) {
			m.Labels = slices.DeleteFunc(slices.Clone(m.Labels), func(label [2]string) bool { return label[0] == "profile" })
			m.Labels = slices.Insert(m.Labels, 0, [2]string{"profile", name})
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b profile.Metric) int { return cmp.Compare(a.Name, b.Name) })
	r.wire.start(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for i, m := range all {
		if i == 0 || m.Name != all[i-1].Name {
			fmt.Fprintf(r.wire, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.Name, m.Help, m.Kind)
		}
		var labels []string
		for _, label := range m.Labels {
			labels = append(labels, label[0]+`="`+escape.Replace(label[1])+`"`)
		}
		if len(labels) > 0 {
			m.Name += "{" + strings.Join(labels, ",") + "}"
		}
		fmt.Fprintln(r.wire, m.Name, strconv.FormatFloat(m.Value, 'f', -1, 64))
	}
	return nil
}

func metric[N int | int64 | float64](kind, name, help string, value N, labels ...[2]string) profile.Metric {
	return profile.Metric{Name: name, Help: help, Kind: kind, Labels: labels, Value: float64(value)}
}

func (s *service) ownMetrics() []profile.Metric {
	s.mu.Lock()
	defer s.mu.Unlock()
	turns := &s.live.Turns
	all := []profile.Metric{
		metric("gauge", "hermes_turns_running", "Turns that are running, from the API or from chat.", turns.Running.Load()),
		metric("counter", "hermes_turns_total", "Turns that have ended.", turns.Done.Load()),
		metric("counter", "hermes_turns_failed_total", "Turns that ended with an error.", turns.Failed.Load()),
		metric("gauge", "hermes_api_approvals_waiting", "Turns that wait for an API client's approval.", len(s.parked)),
	}
	for _, status := range slices.Sorted(maps.Keys(s.statuses)) {
		all = append(all, metric("counter", "hermes_api_requests_total", "API requests by HTTP status.", s.statuses[status], [2]string{"code", strconv.Itoa(status)}))
	}
	return all
}

func (s *Server) processMetrics() []profile.Metric {
	all := []profile.Metric{
		metric("gauge", "process_start_time_seconds", "When the gateway started, in Unix time.", s.started.Unix()),
		metric("counter", "process_cpu_seconds_total", "Processor time used.", processorTime().Seconds()),
		metric("gauge", "go_goroutines", "Goroutines that exist.", runtime.NumGoroutine()),
	}
	var size, resident int
	if pages, err := os.ReadFile("/proc/self/statm"); err == nil { // only Linux has it
		if _, err := fmt.Sscan(string(pages), &size, &resident); err == nil {
			all = append(all, metric("gauge", "process_resident_memory_bytes", "Resident memory.", resident*os.Getpagesize()))
		}
	}
	return all
}
