<script>
  import ArticleList from "../../../ArticleList.svelte";
  let { data } = $props();
</script>

<h1>{data.title}</h1>
{#if data.image}<img src={data.image} width="240" height="80" alt="" />{/if}
<p>{data.text}</p>
<ArticleList links={data.related} />
