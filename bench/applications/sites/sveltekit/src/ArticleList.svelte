<script>
  let { links } = $props();
</script>

<ul>
  {#each links as link (link.id)}<li><a href="/articles/{link.slug}">{link.title}</a></li>{/each}
</ul>
