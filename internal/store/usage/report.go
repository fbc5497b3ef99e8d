package usage

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Table lays totals out for people, under a heading for their names.
func Table(heading string, totals []Total) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\tCALLS\tFRESH IN\tCACHED IN\tOUT\tCOST\n", strings.ToUpper(heading))
	for _, t := range totals {
		about, fresh := "", t.Input+t.CacheWrite
		if t.Estimated > 0 {
			about = "~"
		}
		fmt.Fprintf(table, "%s\t%d\t%s%d\t%d (%d%%)\t%s%d\t%s\n", t.Name, t.Calls, about, fresh,
			t.CacheRead, 100*t.CacheRead/max(1, fresh+t.CacheRead), about, t.Output, t.cost())
	}
	table.Flush()
	return strings.TrimSuffix(out.String(), "\n")
}

func (t Total) cost() string {
	switch t.Unpriced {
	case 0:
		return fmt.Sprintf("$%.4f", t.Cost)
	case t.Calls:
		return "unknown"
	}
	return fmt.Sprintf("$%.4f, and %d calls unknown", t.Cost, t.Unpriced)
}
