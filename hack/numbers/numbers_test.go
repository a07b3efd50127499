package main

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestNumbers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Numbers")
}

var _ = It("lists each number as the source has it", func() {
	for _, n := range numbers {
		Expect(n.sourceWithout("../..")).To(ContainSubstring(n.without), n.text)
	}
})
