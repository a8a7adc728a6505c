<script>
  let { data, children } = $props();
</script>

<nav>
  <a href="/">Home</a>
  {#each data.topics as topic}<a href="/topics/{topic.slug}">{topic.title}</a>{/each}
  <a href="/about">About</a>
</nav>
<main>{@render children()}</main>
