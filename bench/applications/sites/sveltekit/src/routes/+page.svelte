<script>
  import ArticleList from "../ArticleList.svelte";
  let { data } = $props();
</script>

<h1>Garden</h1>
<ArticleList links={data.featured} />
