// Computes the positions of a Sankey diagram's columns, nodes and links.

const [HEADER_HEIGHT, COLUMN_HEIGHT, MIN_NODE_HEIGHT, NODE_GAP, MIN_THICKNESS] = [46, 320, 42, 7, 2];
const [MIN_NODE_WIDTH, MAX_NODE_WIDTH, MIN_COLUMN_GAP, MAX_STRIDE] = [150, 230, 50, 420];
const NARROW_COLUMN_GAP = 24;

/** Returns how many whole columns fit in `width`, and at least two. */
export function countVisibleColumns(width) {
  return Math.max(2, Math.floor((width + MIN_COLUMN_GAP) / (MIN_NODE_WIDTH + MIN_COLUMN_GAP)));
}

/** Returns sizes with which the visible columns fill `width` exactly, so that none is cut at the edge. */
export function computeColumnSizes(columnCount, width) {
  const visibleCount = Math.max(2, Math.min(columnCount, countVisibleColumns(width)));
  const preferredWidth = Math.max(MIN_NODE_WIDTH, Math.min(MAX_NODE_WIDTH, (0.72 * width) / visibleCount));
  const nodeWidth = Math.floor(Math.min(preferredWidth, (width - NARROW_COLUMN_GAP) / 2));
  const stride = Math.min(MAX_STRIDE, Math.floor((width - nodeWidth) / (visibleCount - 1)));
  return { visibleCount, nodeWidth, stride, totalWidth: stride * (columnCount - 1) + nodeWidth };
}

/**
 * Returns copies of the API's `columns` with vertical positions, and with links that refer to their nodes.
 * Traffic decreases quickly, so each column has its own scale, and a link's ends can differ in thickness.
 */
export function layOutNodes(apiColumns) {
  const columns = apiColumns.map((nodes, step) =>
    nodes.map((node, index) => ({ ...node, step, index, outflow: 0 })),
  );
  for (const node of columns.flat()) {
    node.links = node.links.map(({ source, count }) => ({
      source: columns[node.step - 1][source],
      target: node,
      count,
    }));
    for (const { source, count } of node.links) source.outflow += count;
  }
  const getSize = (node) => Math.max(node.count, node.outflow);
  const heights = columns.map((nodes) => {
    const scale = Math.min(COLUMN_HEIGHT / d3.sum(nodes, getSize), MIN_NODE_HEIGHT);
    let top = HEADER_HEIGHT;
    for (const node of nodes) {
      const thickness = Math.max(getSize(node) * scale, MIN_THICKNESS);
      const height = Math.max(thickness, MIN_NODE_HEIGHT);
      const y = top + (height - thickness) / 2;
      Object.assign(node, { top, height, y, scale: thickness / (getSize(node) || 1), inputY: y, outputY: y });
      top += height + NODE_GAP;
      for (const link of d3.sort(node.links, ({ source }) => source.y)) {
        link.sourceSpan = [link.source.outputY, (link.source.outputY += link.count * link.source.scale)];
        link.targetSpan = [node.inputY, (node.inputY += link.count * node.scale)];
      }
    }
    return top;
  });
  return { columns, height: d3.max(heights) };
}
