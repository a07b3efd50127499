// Command numbers checks that each tuned number of the retry core is needed. It builds the tests with one number put
// out of effect, and expects the scenario that list.go names to fail. Run it from the checkout's root. No file there changes.
//
// It prints the figure that missed its goal. Read that: a goal on a mean of three seeds can be missed narrowly by luck.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	only := flag.String("only", "", "a pattern for the numbers to check")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatalf("-only: %v", err)
	}
	checked, faults := 0, 0
	for _, n := range numbers {
		if !chosen.MatchString(n.text) {
			continue
		}
		checked++
		if failure, err := n.check(); err != nil {
			faults++
			fmt.Printf("FAIL  %s: %v\n", n.text, err)
		} else {
			fmt.Printf("ok    %s, at %s: %s\n        %s\n", n.text, n.without, n.neededBy.name, failure)
		}
	}
	if checked == 0 || faults > 0 {
		log.Fatalf("%d numbers were checked, and %d of them are not shown to be needed", checked, faults)
	}
}

// check returns the failure that shows the number to be needed.
func (n number) check() (failure string, err error) {
	if failure, err := n.neededBy.run(); err != nil || failure != "" {
		return "", errors.Join(fmt.Errorf("%s does not pass as things are: %s", n.neededBy.name, failure), err)
	}
	source, err := n.sourceWithout(".")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "numbers")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	original, err := filepath.Abs(n.file)
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {original: changed}}) // Strings always encode.
	if err := errors.Join(err, os.WriteFile(changed, []byte(source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return "", err
	}
	if failure, err = n.neededBy.run("-overlay", overlay); err == nil && failure == "" {
		err = fmt.Errorf("%s passes without it", n.neededBy.name)
	}
	return failure, err
}

// sourceWithout returns the number's file with the number out of effect.
func (n number) sourceWithout(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, n.file))
	if err != nil {
		return "", err
	}
	// gofmt pads the names in a block of constants.
	text := regexp.MustCompile(`\b` + strings.ReplaceAll(regexp.QuoteMeta(n.text), " ", " +") + `\b`)
	if count := len(text.FindAll(source, -1)); count != 1 {
		return "", fmt.Errorf("%s has it %d times, and not once", n.file, count)
	}
	changed := n.without
	if name, _, isConstant := strings.Cut(n.text, " = "); isConstant {
		changed = name + " = " + changed
	}
	return text.ReplaceAllLiteralString(string(source), changed), nil
}

// missed matches a scenario's goal or rule that did not hold, and a spec that failed. A scenario that only differs
// from the baseline does not count, and neither does a build that fails.
var missed = regexp.MustCompile(`(?m)^  (?:FAIL|RULE|\[FAIL\]|\[PANICKED!\]) +(.*)$`)

// run returns the test's first failure, or "" if it passes.
func (t test) run(buildFlags ...string) (failure string, err error) {
	args := append([]string{"-C", t.dir, "test", "-v", "-vet=off", "-timeout=5m", "-ldflags=-s -w"}, buildFlags...)
	output, err := exec.Command("go", append(args, t.flags...)...).CombinedOutput()
	if found := missed.FindSubmatch(output); found != nil {
		return string(found[1]), nil
	}
	if err != nil {
		return "", fmt.Errorf("%w, with no goal or spec that failed:\n%s", err, output)
	}
	return "", nil
}
