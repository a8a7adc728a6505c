<script>
  import ArticleList from "../../../ArticleList.svelte";
  let { data } = $props();
</script>

<h1>{data.title}</h1>
<ArticleList links={data.articles} />
