out/summary.txt: out/smooth.csv
	awk -F, '{ total += $$2 * $$2 } END { printf "%d nodes, energy %.9f\n", NR, total }' $< >$@

out/smooth.csv: out/grid.csv smooth.py
	python3 smooth.py $< $@

out/grid.csv:
	mkdir -p out
	awk 'BEGIN { for (i = 0; i < 200; i++) print "n" i "," i * 37 % 11 }' >$@

clean:
	rm -f out/summary.txt out/*.csv

.PHONY: clean
