// Reads flows from the trie of chains that report/chains.py embeds in a report.

const DEFAULT_BRANCH_COUNT = 6;

export class ChainTrie {
  constructor({ count, chains }, names) {
    this.counts = chains;
    this.names = names.slice(0, count);
    this.labels = new Map(this.names.map((name, label) => [name, label]));
    this.arrivalChain = count;
    this.childOffsets = [0, ...d3.cumsum(chains.branches)];
  }

  /** Returns { label, chain } for each stored chain that appends a page to `chain`. */
  listSuccessors(chain) {
    return d3
      .range(this.childOffsets[chain], this.childOffsets[chain + 1])
      .map((edge) => ({ label: this.counts.last[edge], chain: this.arrivalChain + 1 + edge }));
  }

  /** Returns { label, chain } for each stored chain that prepends a page to `chain`. */
  listPredecessors(chain) {
    this.predecessors ??= this.#indexPredecessors();
    return this.predecessors.get(chain) ?? [];
  }

  #indexPredecessors() {
    const [firstLabels, suffixes, predecessors] = [d3.range(this.counts.views.length), [], new Map()];
    for (let prefix = 0; prefix < firstLabels.length; prefix++) {
      for (const { label, chain } of this.listSuccessors(prefix)) {
        firstLabels[chain] = firstLabels[prefix];
        suffixes[chain] = prefix <= this.arrivalChain ? label : this.#findChild(suffixes[prefix], label);
        if (firstLabels[chain] === this.arrivalChain) continue;
        if (!predecessors.has(suffixes[chain])) predecessors.set(suffixes[chain], []);
        predecessors.get(suffixes[chain]).push({ label: firstLabels[chain], chain });
      }
    }
    return predecessors;
  }

  #findChild(chain, label) {
    const edge = d3.bisectLeft(
      this.counts.last,
      label,
      this.childOffsets[chain],
      this.childOffsets[chain + 1],
    );
    return this.arrivalChain + 1 + edge;
  }

  sumCounts(column, chains) {
    return d3.sum(chains, (chain) => this.counts[column][chain]);
  }

  /** Returns the same columns as the API's `flow`. A count that misses unstored chains `is_lower_bound`. */
  buildFlow(rootLabel, { isForward, stepCount, followedPages, branchCounts }) {
    const columns = [[this.#createPageNode(rootLabel, [rootLabel], { links: [] })]];
    for (let step = 1; step <= stepCount; step++) {
      const previous = columns.at(-1);
      const hasFollowed = previous.some((node) => node.is_followed);
      const sources = previous.flatMap((node, index) =>
        node.chains && (node.is_followed || !hasFollowed) ? [{ ...node, index }] : [],
      );
      if (!sources.length) break;
      const branchCount = branchCounts[step] ?? DEFAULT_BRANCH_COUNT;
      columns.push(this.#buildColumn(sources, isForward, this.labels.get(followedPages[step]), branchCount));
    }
    return columns;
  }

  #createPageNode(label, chains, properties) {
    const counts = ["clicks", "left", "back", "arrived"].map((key) => [key, this.sumCounts(key, chains)]);
    return {
      kind: label === this.arrivalChain ? "arrivals" : "page",
      page: this.names[label] ?? null,
      count: this.sumCounts("views", chains),
      chains,
      ...Object.fromEntries(counts),
      ...properties,
    };
  }

  #buildColumn(sources, isForward, followedLabel, branchCount) {
    const { views, clicks, arrived } = this.counts;
    const sumViews = (branches) => d3.sum(branches, ({ chain }) => views[chain]);
    const countClicks = (chain) => (isForward ? clicks[chain] : views[chain] - arrived[chain]);
    const expansions = sources.flatMap(({ chains, index }) =>
      chains.map((chain) => {
        const branches = isForward ? this.listSuccessors(chain) : this.listPredecessors(chain);
        return { source: index, branches, isComplete: sumViews(branches) === countClicks(chain) };
      }),
    );
    const incomplete = expansions.filter(({ isComplete }) => !isComplete);
    const hasInexactSource = sources.some((source) => source.is_lower_bound);
    const allBranches = expansions.flatMap(({ source, branches }) => branches.map((b) => ({ ...b, source })));
    const ranking = d3.sort(
      d3.groups(allBranches, ({ label }) => label),
      ([, branches]) => -sumViews(branches),
      ([label]) => label,
    );
    const nodes = ranking
      .filter(([label], rank) => rank < branchCount || label === followedLabel)
      .map(([label, branches]) =>
        this.#createPageNode(
          label,
          branches.map(({ chain }) => chain),
          {
            is_followed: label === followedLabel,
            is_lower_bound:
              hasInexactSource || incomplete.some((each) => !each.branches.some((b) => b.label === label)),
            links: d3
              .rollups(branches, sumViews, (b) => b.source)
              .map(([source, count]) => ({ source, count })),
          },
        ),
      );

    const namedLinks = nodes.flatMap((node) => node.links);
    const countOther = ({ chains, index }) =>
      d3.sum(chains, countClicks) - d3.sum(namedLinks, (link) => (link.source === index ? link.count : 0));
    const other = {
      hidden_page_count: ranking.length - nodes.length,
      is_approximate: hasInexactSource || nodes.some((node) => node.is_lower_bound),
    };
    for (const kind of isForward ? ["other", "back", "left"] : ["other", "arrived"]) {
      const countEnding = (source) => (kind === "other" ? countOther(source) : source[kind]);
      const links = sources.map((s) => ({ source: s.index, count: countEnding(s) })).filter((l) => l.count);
      const properties = kind === "other" ? other : { is_lower_bound: hasInexactSource };
      if (links.length)
        nodes.push({ kind, count: d3.sum(links, (link) => link.count), links, ...properties });
    }
    return nodes;
  }

  /** Returns the views of `toLabel` by the number of clicks since the nearest view of `fromLabel`. */
  countDistances(fromLabel, toLabel, maxClicks) {
    let [chains, isLowerBound] = [[fromLabel], false];
    return d3.range(1, maxClicks + 1).map((clicks) => {
      const branches = chains.flatMap((chain) => this.listSuccessors(chain));
      const selectChains = (predicate) => branches.filter(predicate).map(({ chain }) => chain);
      const targets = selectChains(({ label }) => label === toLabel);
      const storedClicks = this.sumCounts("views", selectChains(Boolean));
      const isComplete = storedClicks === this.sumCounts("clicks", chains);
      const row = {
        clicks,
        count: this.sumCounts("views", targets),
        is_lower_bound: isLowerBound || (!isComplete && targets.length < chains.length),
      };
      isLowerBound ||= !isComplete;
      chains = selectChains(({ label }) => label !== fromLabel);
      return row;
    });
  }
}
