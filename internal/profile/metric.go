package profile

// Metric is one figure about a profile, in the terms of Prometheus.
type Metric struct {
	Name, Help string
	Kind       string // "counter" or "gauge"
	Labels     [][2]string
	Value      float64
}
