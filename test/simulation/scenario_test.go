package simulation

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// scenario is a named world, and what must hold in it besides the rules.
type scenario struct {
	name string
	// title puts the scenario in the manual's table, as that row's first cell.
	title string
	world world
	goals []goal
	// large scenarios take seconds each, so the specs leave them out.
	large bool
}

func scenarios() []scenario {
	return slices.Concat(callerScenarios(), laneScenarios(), hangScenarios(), keyScenarios(), learningScenarios(),
		fleetScenarios(), largeScenarios())
}

// The specs play each scenario with the first specSeeds seeds. The baseline has the first of them.
const specSeeds, baselineSeed = 3, 1

var _ = Describe("Named scenarios", func() {
	for _, s := range scenarios() {
		if s.large {
			continue
		}
		It(s.name+" meets its goals, breaks no rule and does no worse than the baseline", func() {
			report, met := s.measure(baselineSeed, specSeeds, readBaseline())
			Expect(met).To(BeTrue(), report)
		})
	}
})

// measure plays the scenario with several seeds, and gives each goal's figures.
func (s scenario) measure(firstSeed, seeds int, recorded baseline) (report string, met bool) {
	pairs := make([]pair, seeds)
	inParallel(seeds, func(i int) { pairs[i] = s.world.playBoth(dice(firstSeed + i)) })

	report, met = s.name+": "+pairs[0].overview()+"\n", true
	for _, g := range s.goals {
		line, held := g.judge(pairs)
		report, met = report+"  "+pickName(held, "ok    ", "FAIL  ")+line+"\n", met && held
	}
	for i, p := range pairs {
		if found := p.brokenRules(); len(found) > 0 {
			for _, f := range found {
				report += fmt.Sprintf("  RULE  %s, with seed %d: %s\n", f.title(), firstSeed+i, f.detail)
			}
			met = false
			break
		}
	}
	if firstSeed == baselineSeed {
		for _, worse := range recorded.compareRow(s.name, pairs[0].score(), figures) {
			report, met = report+"  BASE  "+worse+"; "+howToAccept+"\n", false
		}
	}
	return report, met
}

// overview gives the main figures of the first application, which is the one that a scenario is about.
func (p pair) overview() string {
	alone, through := cells(p.alone), cells(p.through)
	var parts []string
	for i, name := range []string{"answered", "attempts an answer", "median", "p95"} {
		parts = append(parts, fmt.Sprintf("%s %s → %s", name, alone[i], through[i]))
	}
	return strings.Join(parts, ", ")
}

// table gives the figures of the titled scenarios as Markdown. Each cell is alone, then through the sidecar.
func table(scenarios []scenario, d dice) string {
	var text strings.Builder
	text.WriteString("| Trouble | Calls answered | Attempts for each answer | " +
		"Median time to an answer | 95th percentile |\n")
	text.WriteString("|---|---|---|---|---|\n")
	for _, s := range scenarios {
		if s.title == "" {
			continue
		}
		p := s.world.playBoth(d)
		text.WriteString("| " + s.title + " |")
		alone, through := cells(p.alone), cells(p.through)
		for i := range alone {
			fmt.Fprintf(&text, " %s → %s |", alone[i], through[i])
		}
		text.WriteString("\n")
	}
	return text.String()
}

func cells(r *run) []string {
	all := r.calls.ofApp(0)
	answered := all.answered()
	if len(answered) == 0 {
		return []string{"0%", "none", "none", "none"}
	}
	return []string{
		// Rounding down keeps 100% for a run that lost nothing.
		fmt.Sprintf("%d%%", 100*len(answered)/len(all)),
		fmt.Sprintf("%.1f", all.attempts()/answered.count()),
		fmt.Sprintf("%.1f s", answered.took(0.5)),
		fmt.Sprintf("%.1f s", answered.took(0.95)),
	}
}
