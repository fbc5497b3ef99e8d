package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"hermes/internal/store/usage"
)

// chart is a bar for each day, in a space that is 100 high and has a width of 1 for each.
type chart struct {
	title  string
	series []string // from the bottom up
	bars   []bar
	top    float64
	budget float64
	format func(float64) string
}

type bar struct {
	day    string
	values []float64
}

func (b bar) sum() (sum float64) {
	for _, value := range b.values {
		sum += value
	}
	return sum
}

func (c chart) over(days []usage.Total, values func(usage.Total) []float64) chart {
	highest := c.budget
	for _, day := range days {
		c.bars = append(c.bars, bar{day.Name, values(day)})
		highest = max(highest, c.bars[len(c.bars)-1].sum())
	}
	if c.top == 0 { // a round number, whose half is one too
		step := math.Pow(10, math.Floor(math.Log10(cmp.Or(highest, 1))))
		c.top = math.Ceil(cmp.Or(highest, 1)/step) * step
	}
	return c
}

func (c chart) y(value float64) string { return fmt.Sprintf("%.2f", 100-100*value/c.top) }

// outline is the SVG path of one series, which stands on those before it.
func (c chart) outline(series int) string {
	var path strings.Builder
	for x, b := range c.bars {
		if base := (bar{values: b.values[:series]}).sum(); b.values[series] > 0 {
			fmt.Fprintf(&path, "M%d.14 %sV%sh.72V%[2]sz", x, c.y(base), c.y(base+b.values[series]))
		}
	}
	return path.String()
}

func (v *visit) charts(s spending) []chart {
	return []chart{
		chart{
			title: v.say("Tokens", "Token 数"), format: brief, budget: float64(s.limits.DailyTokens),
			series: []string{v.say("Fresh input", "未缓存输入"), v.say("Cached input", "缓存输入"), v.say("Output", "输出")},
		}.over(s.days, func(t usage.Total) []float64 {
			return []float64{float64(t.Input + t.CacheWrite), float64(t.CacheRead), float64(t.Output)}
		}),
		chart{title: v.say("Cost", "费用"), format: dollars, budget: s.limits.DailyUSD}.
			over(s.days, func(t usage.Total) []float64 { return []float64{t.Cost} }),
		chart{title: v.say("Cached share of input", "输入的缓存占比"), format: percent, top: 1}.
			over(s.days, func(t usage.Total) []float64 { return []float64{cachedShare(t)} }),
	}
}
